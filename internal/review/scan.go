package review

import "github.com/sambatch/sambatch/internal/folder"

type maskScanner struct{}

func (*maskScanner) scanFile(string, *folder.Record, *listed) bool { return false }
