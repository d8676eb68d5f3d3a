package folder

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// This file serves those who look at a folder without a lock, while a run may be changing it.

const (
	catalogName = stateFolder + "catalog.json"
	// ReviewIndexName is a cache, which no run reads.
	ReviewIndexName = stateFolder + "review.index"
)

// Catalog is what the last run knew of its data set, for those who have only the folder.
type Catalog struct {
	Classes []string       `json:"classes,omitempty"`
	Splits  dataset.Splits `json:"splits,omitempty"`
}

// SaveCatalog writes nothing if the folder already says the same.
func (f *Folder) SaveCatalog(c Catalog) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	stored, _ := f.Read(catalogName) // one that cannot be read is replaced
	if bytes.Equal(stored, data) || stored == nil && len(c.Classes)+len(c.Splits) == 0 {
		return nil
	}
	return f.write(catalogName, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// ReadCatalog returns the zero value if there is none, as in the folders of earlier releases.
func (f *Folder) ReadCatalog() (c Catalog) {
	if data, err := f.Read(catalogName); err != nil || json.Unmarshal(data, &c) != nil {
		return Catalog{}
	}
	return c
}

// Fingerprint changes whenever a run has changed a record, a setting or a combined file.
func (f *Folder) Fingerprint() string {
	var text []byte
	for _, name := range append(f.allJournals(), ManifestName, ledgerName, catalogName) {
		if info, err := os.Stat(f.Join(name)); err == nil {
			text = fmt.Appendln(text, name, info.Size(), info.ModTime().UnixNano())
		}
	}
	return Digest(text)
}

// SaveReviewIndex needs no lock, since any whole version of the file will do.
func (f *Folder) SaveReviewIndex(content wholefile.Content) error {
	return wholefile.Write(f.Join(ReviewIndexName), content)
}

// Names returns each record's image once, in no order, without decoding the records.
func (r *Records) Names() (names []string, err error) {
	seen := make(map[string]bool, len(r.index))
	for _, file := range r.files {
		err := eachLine(file, func(line []byte) {
			if name, ok := nameIn(line); ok && !seen[string(name)] {
				names = append(names, string(name))
				seen[names[len(names)-1]] = true
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

// Summary is Get without Results, which take most of the time.
func (r *Records) Summary(name string) *Record {
	record, _ := r.findWith(name, parseWithoutResults)
	return record
}

// StoredLine returns what the record was read from. The caller must not change it.
func (r *Record) StoredLine() []byte { return r.line }
