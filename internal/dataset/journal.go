package dataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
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

// parseRecord returns nil for a line that is none. That image is then done again.
func parseRecord(line []byte) *Record {
	r := new(Record)
	if json.Unmarshal(line, r) != nil {
		return nil
	}
	if r.RawName != nil {
		r.Image = string(r.RawName)
	}
	if !filepath.IsLocal(filepath.FromSlash(r.Image)) {
		r.Status, r.Saved = Failed, nil // so that nothing outside the folder is ever removed
	}
	return r
}

// IsDone is false for a nil record.
func (r *Record) IsDone() bool { return r != nil && r.Status == Done }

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

// Journal is a file of records that grows as a run goes. A record is added only after its files are on the disk.
type Journal struct {
	mutex sync.Mutex
	file  *os.File
}

// OpenJournal ends any line that a crash cut short, so that it cannot spoil the next.
func (f Folder) OpenJournal(name string) (*Journal, error) {
	file, err := os.OpenFile(f.Join(name), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	last := []byte{'\n'}
	size, err := file.Seek(0, io.SeekEnd)
	if size > 0 {
		_, err = file.ReadAt(last, size-1)
	}
	if last[0] != '\n' {
		_, err = file.WriteString("\n")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Journal{file: file}, nil
}

// Add appends a record.
func (j *Journal) Add(r *Record) error {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return r.write(j.file)
}

// Close waits for the records to reach the disk.
func (j *Journal) Close() error { return errors.Join(j.file.Sync(), j.file.Close()) }

// CompactJournals replaces the first journal with the latest record of each name in any of them. They come in the
// given order, so that the file does not show how a run was split or how often it was broken off.
func (f Folder) CompactJournals(order iter.Seq[string], names ...string) error {
	return f.Write(names[0], func(w io.Writer) error {
		records, err := f.ReadJournals(names...)
		if err != nil {
			return err
		}
		for record := range records.All(order) {
			if err = record.write(w); err != nil {
				break
			}
		}
		return errors.Join(err, records.Close())
	})
}
