package folder

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sambatch/sambatch/internal/wholefile"
)

const tilesFolder = stateFolder + "tiles"

// tileSyncInterval bounds the work that a power cut loses. A kill loses no finished tile.
const tileSyncInterval = 5 * time.Second

// TileLog holds an image's finished tiles until its results are saved. It is a tiles.Store.
//
// Each line is a digest of the rest, a key and its data, with tabs between them. The digest covers the recipe too, so
// lines from other pixels or settings are passed over like damaged ones.
type TileLog struct {
	recipe string

	mutex  sync.Mutex
	file   *os.File
	places map[string]place
	synced time.Time
}

// place is where a key's data lies in the file.
type place struct{ start, length int64 }

func (f *Folder) tileLogPath(image string) string {
	return f.Join(tilesFolder + "/" + Digest([]byte(image)) + ".log")
}

// OpenTileLog is for a record that has its pixels and its request.
func (f *Folder) OpenTileLog(record *Record) (*TileLog, error) {
	// Prompts are in each tile's key, so that a change to one leaves the other tiles finished.
	m := f.manifest
	ofRun := []any{m.Model.Fingerprint, m.Pixels, m.Arithmetic, m.Masks}
	settings, err := json.Marshal(append(ofRun, record.Pixels, record.Content, record.ROI.Content))
	if err != nil {
		return nil, err
	}
	path := f.tileLogPath(record.Image)
	if err := wholefile.MakeFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	journal, err := openJournal(path)
	if err != nil {
		return nil, err
	}
	l := &TileLog{recipe: Digest(settings), file: journal.file, places: map[string]place{}, synced: time.Now()}
	if err := l.index(io.NewSectionReader(l.file, 0, offsetMask)); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *TileLog) digest(entry []byte) string { return Digest(append([]byte(l.recipe), entry...)) }

func (l *TileLog) index(source io.Reader) error {
	lines := bufio.NewReader(source)
	for end := int64(0); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		end += int64(len(line))
		digest, entry, _ := bytes.Cut(line, []byte("\t"))
		if key, data, found := bytes.Cut(entry, []byte("\t")); found && string(digest) == l.digest(entry) {
			l.places[string(key)] = place{end - int64(len(data)), int64(len(data) - len("\n"))}
		}
	}
}

// Get returns what an earlier run put under a key, or nil.
func (l *TileLog) Get(key string) ([]byte, error) {
	p, found := l.places[key]
	if !found {
		return nil, nil
	}
	data := make([]byte, p.length)
	_, err := l.file.ReadAt(data, p.start)
	return data, err
}

// Put takes a key without tabs, and data without line ends.
func (l *TileLog) Put(key string, data []byte) error {
	entry := fmt.Appendf(nil, "%s\t%s\n", key, data)
	line := fmt.Appendf(nil, "%s\t%s", l.digest(entry), entry)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	_, err := l.file.Write(line)
	wholefile.AfterStep("tile", l.file.Name())
	if err != nil || time.Since(l.synced) < tileSyncInterval {
		return err
	}
	l.synced = time.Now()
	return l.file.Sync()
}

// Close leaves the tiles for the next run.
func (l *TileLog) Close() error { return l.file.Close() }

// RemoveTileLog is for an image whose results have been saved.
func (f *Folder) RemoveTileLog(image string) error { return wholefile.Remove(f.tileLogPath(image)) }
