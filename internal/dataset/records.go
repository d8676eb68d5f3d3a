package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"slices"
	"sync"
)

// An entry of the index is 24 bits of a name's hash above the 40 of its line's offset.
const (
	offsetBits = 40
	offsetMask = 1<<offsetBits - 1
)

// Records finds the latest record of each name in journals as they were when opened. The records stay on the
// disk, and a line costs 8 bytes of memory. It is safe for concurrent use.
type Records struct {
	// Offsets run on from one file into the next, so a later file's records win.
	files  []*os.File
	starts []int64
	index  []uint64

	mutex   sync.Mutex
	readErr error
}

// ReadJournals passes over absent files, and lines that it cannot read, such as one that a crash cut short.
func (f Folder) ReadJournals(names ...string) (*Records, error) {
	r, offset := &Records{}, int64(0)
	for _, name := range names {
		file, err := os.Open(f.Join(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			r.files, r.starts = append(r.files, file), append(r.starts, offset)
			offset, err = r.addToIndex(file, offset)
		}
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	slices.Sort(r.index)
	return r, nil
}

// addToIndex counts the lines first, since growing the index would hold it twice.
func (r *Records) addToIndex(file io.ReaderAt, offset int64) (end int64, err error) {
	count := 0
	if err := eachLine(file, func([]byte) { count++ }); err != nil {
		return 0, err
	}
	r.index = slices.Grow(r.index, count)
	err = eachLine(file, func(line []byte) {
		if name, ok := nameIn(line); ok {
			r.index = append(r.index, keyOf(name)|uint64(offset))
		}
		offset += int64(len(line)) + 1
	})
	return offset, err
}

func eachLine(file io.ReaderAt, visit func(line []byte)) error {
	lines := bufio.NewScanner(io.NewSectionReader(file, 0, offsetMask))
	lines.Buffer(make([]byte, 64<<10), math.MaxInt)
	// bufio.ScanLines would drop a carriage return, which the offsets must count.
	lines.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		if line, _, whole := bytes.Cut(data, []byte{'\n'}); whole || atEnd && len(data) > 0 {
			return min(len(line)+1, len(data)), line, nil
		}
		return 0, nil, nil
	})
	for lines.Scan() {
		visit(lines.Bytes())
	}
	return lines.Err()
}

func keyOf(name []byte) uint64 { return uint64(crc32.ChecksumIEEE(name)) << offsetBits }

// nameIn spares the usual line the JSON decoder.
func nameIn(line []byte) ([]byte, bool) {
	if rest, ok := bytes.CutPrefix(line, []byte(`{"image":"`)); ok {
		if end := bytes.IndexAny(rest, `"\`); end >= 0 && bytes.HasPrefix(rest[end:], []byte(`","status"`)) {
			return rest[:end], true
		}
	}
	if record := parseRecord(line); record != nil {
		return []byte(record.Image), true
	}
	return nil, false
}

func (r *Records) at(position int) *Record {
	offset := int64(r.index[position] & offsetMask)
	file, _ := slices.BinarySearch(r.starts, offset+1)
	source := io.NewSectionReader(r.files[file-1], offset-r.starts[file-1], offsetMask)
	line, err := bufio.NewReaderSize(source, 512).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.readErr = err
	}
	return parseRecord(line)
}

func (r *Records) find(name string) (_ *Record, position int) {
	key := keyOf([]byte(name))
	position, _ = slices.BinarySearch(r.index, key|offsetMask)
	for position--; position >= 0 && r.index[position]&^offsetMask == key; position-- {
		if record := r.at(position); record != nil && record.Image == name {
			return record, position
		}
	}
	return nil, -1
}

// Get returns a name's record, or nil.
func (r *Records) Get(name string) *Record {
	record, _ := r.find(name)
	return record
}

// All yields the records of the given names, in their order, and then all others.
func (r *Records) All(first iter.Seq[string]) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		yielded := make([]bool, len(r.index))
		once := func(name string) bool {
			record, position := r.find(name)
			if record == nil || yielded[position] {
				return true
			}
			yielded[position] = true
			return yield(record)
		}
		for name := range first {
			if !once(name) {
				return
			}
		}
		for position := range r.index {
			if yielded[position] {
				continue
			}
			if record := r.at(position); record != nil && !once(record.Image) {
				return
			}
		}
	}
}

// Err returns any error that reading has met. A record may then have seemed absent.
func (r *Records) Err() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.readErr
}

// Close returns Err. Closing twice does no harm.
func (r *Records) Close() error {
	for _, file := range r.files {
		_ = file.Close() // it was only read
	}
	r.files, r.index = nil, nil
	return r.Err()
}
