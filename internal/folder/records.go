package folder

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

	"github.com/sambatch/sambatch/internal/shard"
)

// An entry of the index is 24 bits of a name's hash above the 40 of its line's offset.
const (
	offsetBits = 40
	offsetMask = 1<<offsetBits - 1
)

// Records finds the latest record of each name in journals as they were when opened. The records stay on the
// disk, and a line costs 9 bytes of memory. Get is safe for concurrent use.
type Records struct {
	// Offsets run on from one file into the next, so a later file's records win.
	files  []*os.File
	starts []int64
	end    int64
	times  []int64
	// infos identify the files, which are closed between reads if isReleased is set.
	infos      []os.FileInfo
	isReleased bool
	index      []uint64
	// taken marks the entries that Take has given out.
	taken []bool
	parse func(line []byte) *Record

	mutex sync.Mutex
	// reader stands at nextOffset in nextFile.
	reader     *bufio.Reader
	nextFile   int
	nextOffset int64
	readErr    error
}

// readJournals passes over absent files, and lines that it cannot read, such as one that a crash cut short.
func (f *Folder) readJournals(names ...string) (*Records, error) {
	r, offset := &Records{parse: parseRecord}, int64(0)
	for _, name := range names {
		file, err := os.Open(f.Join(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			offset, err = r.addToIndex(file, offset)
		}
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	r.end = offset
	slices.Sort(r.index)
	r.taken = make([]bool, len(r.index))
	return r, nil
}

// addToIndex counts the lines first, since growing the index would hold it twice.
func (r *Records) addToIndex(file *os.File, offset int64) (end int64, err error) {
	r.files = append(r.files, file)
	r.starts = append(r.starts, offset)
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	r.infos = append(r.infos, info)
	r.times = append(r.times, info.ModTime().UnixNano())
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

func (r *Records) place(position int) (file int, offset int64) {
	offset = int64(r.index[position] & offsetMask)
	after, _ := slices.BinarySearch(r.starts, offset+1)
	return after - 1, offset - r.starts[after-1]
}

// lineAt keeps what it has read beyond the line, since the next one is usually asked for next.
func (r *Records) lineAt(position int) []byte {
	const readAhead = 8 << 10
	r.mutex.Lock()
	defer r.mutex.Unlock()
	file, offset := r.place(position)
	if r.isReleased {
		return r.reopenedLine(file, offset)
	}
	if r.reader == nil {
		r.reader = bufio.NewReaderSize(nil, readAhead)
	}
	if file != r.nextFile || offset != r.nextOffset || offset == 0 {
		r.reader.Reset(io.NewSectionReader(r.files[file], offset, offsetMask))
	}
	line, err := r.reader.ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		r.readErr = err
	}
	r.nextFile, r.nextOffset = file, offset+int64(len(line))
	return line
}

func (r *Records) find(name string) (_ *Record, position int) { return r.findWith(name, r.parse) }

func (r *Records) findWith(name string, parse func(line []byte) *Record) (_ *Record, position int) {
	key := keyOf([]byte(name))
	position, _ = slices.BinarySearch(r.index, key|offsetMask)
	for position--; position >= 0 && r.index[position]&^offsetMask == key; position-- {
		if record := parse(r.lineAt(position)); record != nil && record.Image == name {
			file, _ := r.place(position)
			record.written = r.times[file]
			return record, position
		}
	}
	return nil, -1
}

// IsEmpty reports whether there is no record.
func (r *Records) IsEmpty() bool { return len(r.index) == 0 }

// Get returns a name's record, or nil.
func (r *Records) Get(name string) *Record {
	record, _ := r.find(name)
	return record
}

// Take is Get for a record that Rest is to leave out. It returns nil the second time.
func (r *Records) Take(name string) *Record {
	record, position := r.find(name)
	if record == nil || r.taken[position] {
		return nil
	}
	r.taken[position] = true
	return record
}

// Rest yields the records that have not been taken.
func (r *Records) Rest() iter.Seq[*Record] { return r.RestOf(shard.Shard{}) }

// RestOf is Rest for one shard. It does not decode the records of the others.
func (r *Records) RestOf(part shard.Shard) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for position := range r.index {
			if r.taken[position] {
				continue
			}
			name, ok := nameIn(r.lineAt(position))
			if !ok || !part.Has(string(name)) {
				continue
			}
			if record, latest := r.find(string(name)); latest == position && !yield(record) {
				return
			}
		}
	}
}

// All yields the records of the given names, in their order, and then the rest.
func (r *Records) All(first iter.Seq[string]) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		clear(r.taken)
		for name := range first {
			if record := r.Take(name); record != nil && !yield(record) {
				return
			}
		}
		r.Rest()(yield)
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
	if r == nil {
		return nil
	}
	for _, file := range r.files {
		_ = file.Close() // it was only read
	}
	r.files, r.index = nil, nil
	return r.Err()
}
