package folder

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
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
	// Source is its --images.
	Source  string         `json:"source"`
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

// Listed is what a journal says of an image, as far as that is known without decoding the record.
type Listed struct {
	Name string
	// Hash changes with the record.
	Hash           uint64
	HasCorrections bool
}

// List returns each image once, in the order in which the journals first name them.
func (r *Records) List() (list []Listed, err error) {
	places := make(map[string]int, len(r.index))
	note := func(line []byte) {
		name, ok := nameIn(line)
		if !ok {
			return
		}
		place, isKnown := places[string(name)]
		if !isKnown {
			place = len(list)
			list = append(list, Listed{Name: string(name)})
			places[list[place].Name] = place
		}
		digest := sha256.Sum256(line)
		list[place].Hash = binary.BigEndian.Uint64(digest[:])
		list[place].HasCorrections = bytes.Contains(line, []byte(`"corrections":{`))
	}
	for i, file := range r.files {
		// A run may have added lines since the records were opened, which Get does not see.
		end := r.end
		if i+1 < len(r.starts) {
			end = r.starts[i+1]
		}
		if err := eachLine(io.NewSectionReader(file, 0, end-r.starts[i]), note); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// Summary is Get without Results, which take most of the time.
func (r *Records) Summary(name string) *Record {
	record, _ := r.findWith(name, parseWithoutResults)
	return record
}

// Release closes the journals, since Windows lets no run replace a file that is open. Get then opens one for each
// record, and finds nothing in one that has been replaced.
func (r *Records) Release() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, file := range r.files {
		_ = file.Close() // it was only read
	}
	r.isReleased = true
}

func (r *Records) reopenedLine(index int, offset int64) []byte {
	file, err := os.Open(r.files[index].Name())
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !os.SameFile(info, r.infos[index]) {
		return nil
	}
	line, _ := bufio.NewReader(io.NewSectionReader(file, offset, offsetMask)).ReadBytes('\n') // a part of a line is no record
	return line
}

// IsReplaced reports whether any of the journals is no longer at its name.
func (r *Records) IsReplaced() bool {
	for i, file := range r.files {
		if info, err := os.Stat(file.Name()); err != nil || !os.SameFile(info, r.infos[i]) {
			return true
		}
	}
	return false
}
