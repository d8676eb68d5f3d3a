package folder

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// ledger is to the combined files what the journal is to each image's.
type ledger struct {
	Combined map[string]*combinedFile `json:"combined,omitempty"`
	// JournalBytes is the journal's size when it was last gathered. Since then it can only have grown.
	JournalBytes int64 `json:"journal_bytes"`
	// Unsure says that some of our files may have no record. It holds until a run or a merge has finished.
	Unsure bool `json:"unsure,omitempty"`
}

// combinedFile is a result of one file or link.
type combinedFile struct {
	Kind string `json:"kind"`
	// Source is the --images that it covers.
	Source    string `json:"source,omitempty"`
	OutOfDate bool   `json:"out_of_date,omitempty"`
	Result
}

// parseLedger passes over a name that its kind cannot have, so that no other file is ever removed.
func parseLedger(data []byte) (l ledger, ok bool) {
	if json.Unmarshal(data, &l) != nil {
		return ledger{}, false
	}
	maps.DeleteFunc(l.Combined, func(name string, entry *combinedFile) bool {
		if entry == nil || len(entry.Files) != 1 {
			return true
		}
		kind := output.Named(entry.Kind)
		if kind == nil || kind.Combined == "" {
			return true
		}
		isCompanion := slices.ContainsFunc(kind.CompanionPatterns, func(pattern string) bool {
			matches, _ := path.Match(pattern, name) // only a malformed pattern fails
			return matches && name == path.Clean(name)
		})
		return name != kind.Combined && !isCompanion
	})
	return l, true
}

// readLedger makes one from what is in the folder, if it is lost or the folder is of format version 1.
func (f *Folder) readLedger() (l ledger, stored bool, err error) {
	data, err := f.Read(ledgerName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l, false, err
	}
	if l, stored = parseLedger(data); stored {
		return l, true, nil
	}
	l, err = f.inheritLedger()
	return l, false, err
}

func (f *Folder) writeLedger() error { return f.write(ledgerName, wholefile.JSON(f.ledger, "  ")) }

func (f *Folder) noteJournalBytes(bytes int64) error {
	if _, err := os.Stat(f.Join(ledgerName)); err == nil && f.ledger.JournalBytes == bytes {
		return nil
	}
	f.ledger.JournalBytes = bytes
	return f.writeLedger()
}
