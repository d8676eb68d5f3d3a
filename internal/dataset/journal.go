package dataset

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"unicode/utf8"
)

// Record is what became of one input.
type Record struct {
	Image string `json:"image"`
	// RawName keeps a name that is not UTF-8, which JSON would change.
	RawName []byte `json:"raw_name,omitempty"`
	Status  string `json:"status"`
	Error   string `json:"error,omitempty"`
	// Bytes and Modified tell whether the file has changed, and Request whether its prompts have.
	Bytes    int64  `json:"bytes"`
	Modified int64  `json:"modified"`
	Request  string `json:"request,omitempty"`
	// Pixels is sambatch.Decoded's Digest.
	Pixels string   `json:"pixels,omitempty"`
	Width  int      `json:"width,omitempty"`
	Height int      `json:"height,omitempty"`
	Saved  []string `json:"saved,omitempty"`
}

// The values of Status.
const (
	Done   = "done"
	Failed = "failed"
)

// Records holds the latest record for each name.
type Records map[string]*Record

// ReadJournal passes over any line that it cannot read, such as one that a crash cut short. That image is then done again.
func (f Folder) ReadJournal(name string) (Records, error) {
	file, err := os.Open(f.Join(name))
	if errors.Is(err, fs.ErrNotExist) {
		return Records{}, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return parseJournal(file)
}

func parseJournal(source io.Reader) (Records, error) {
	records, lines := Records{}, bufio.NewReader(source)
	for {
		line, err := lines.ReadBytes('\n')
		if r := new(Record); json.Unmarshal(line, r) == nil {
			if r.RawName != nil {
				r.Image = string(r.RawName)
			}
			if records[r.Image] = r; !filepath.IsLocal(filepath.FromSlash(r.Image)) {
				r.Status, r.Saved = Failed, nil // so that nothing outside the folder is ever removed
			}
		}
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// Journal is a file of records that grows as a run goes. A record is added only after its files are on the disk.
type Journal struct {
	folder  Folder
	name    string
	mutex   sync.Mutex
	records Records
	file    *os.File
}

// OpenJournal starts from the given records, which it takes over.
func (f Folder) OpenJournal(name string, records Records) (j *Journal, err error) {
	j = &Journal{folder: f, name: name, records: records}
	if err := j.compact(); err != nil {
		return nil, err
	}
	j.file, err = os.OpenFile(f.Join(name), os.O_WRONLY|os.O_APPEND, 0)
	return j, err
}

func (r *Record) write(w io.Writer) error {
	if !utf8.ValidString(r.Image) {
		r.RawName = []byte(r.Image)
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return err
	}
	_, err := line.WriteTo(w)
	return err
}

// compact leaves one record for each name, in order, so that the file does not show how often a run was broken off.
func (j *Journal) compact() error {
	return j.folder.Write(j.name, func(w io.Writer) error {
		for _, name := range slices.Sorted(maps.Keys(j.records)) {
			if err := j.records[name].write(w); err != nil {
				return err
			}
		}
		return nil
	})
}

// Get returns a name's record, or nil.
func (j *Journal) Get(name string) *Record {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.records[name]
}

// Add appends a record.
func (j *Journal) Add(r *Record) error {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.records[r.Image] = r
	return r.write(j.file)
}

// Close compacts the file. Get still works afterwards.
func (j *Journal) Close() error { return errors.Join(j.file.Close(), j.compact()) }
