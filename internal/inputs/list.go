package inputs

import (
	"bytes"
	"compress/flate"
	"encoding/gob"
	"errors"
	"iter"
	"os"
)

// Entry is an image, or with Err set, something that could not be listed.
type Entry struct {
	// Name has forward slashes. Unless Err is set, it cannot lead out of a folder that it is joined to.
	Name string
	// Path is the file, or the archive that holds it.
	Path string
	// Member counts an archive's members from 1, and is 0 for a plain file.
	Member int
	// Page counts the slices of a stack from 1, and is 0 for a whole file.
	Page int
	// Bytes and Modified are zero for a plain file until Stat.
	Bytes, Modified int64
	// ArchiveModified is the time of a member's archive.
	ArchiveModified int64
	// Regular says that the file is known to be no link.
	Regular bool
	Err     error
}

// Stat is left until an entry's turn, so that listing a million files costs no call for each.
func (e *Entry) Stat() {
	if e.Member > 0 || e.Err != nil {
		return
	}
	var info os.FileInfo
	if info, e.Err = os.Stat(e.Path); e.Err == nil {
		e.Bytes, e.Modified = info.Size(), info.ModTime().UnixNano()
	}
}

// List holds entries compressed, in fewer bytes than their names have.
type List struct {
	// LeftOut counts the files that are named like images of a format that cannot be read. FirstLeftOut is one of them.
	LeftOut      int
	FirstLeftOut string

	packed     bytes.Buffer
	compressor *flate.Writer
	encoder    *gob.Encoder
	added      int
	problems   map[int]error
	withdrawn  map[int]bool
}

func newList() *List {
	l := &List{problems: map[int]error{}, withdrawn: map[int]bool{}}
	l.compressor, _ = flate.NewWriter(&l.packed, flate.BestSpeed) // only a wrong level fails
	l.encoder = gob.NewEncoder(l.compressor)
	return l
}

// must is for the stream in memory, which only a bug can break.
func must(err error) {
	if err != nil {
		panic(errors.Join(errors.New("the list of inputs is damaged"), err))
	}
}

// add returns the entry's key in withdrawn.
func (l *List) add(entry Entry) int {
	if entry.Err != nil {
		l.problems[l.added], entry.Err = entry.Err, nil
	}
	must(l.encoder.Encode(&entry))
	l.added++
	return l.added - 1
}

func (l *List) seal() *List {
	must(l.compressor.Close())
	l.compressor, l.encoder, l.packed = nil, nil, *bytes.NewBuffer(bytes.Clone(l.packed.Bytes()))
	return l
}

// Without returns the list less some entries.
func (l *List) Without(drop func(name string) bool) *List {
	rest := newList()
	rest.LeftOut, rest.FirstLeftOut = l.LeftOut, l.FirstLeftOut
	for _, entry := range l.All() {
		if !drop(entry.Name) {
			rest.add(entry)
		}
	}
	return rest.seal()
}

// Len returns the number of entries.
func (l *List) Len() int { return l.added - len(l.withdrawn) }

// All yields the entries in order, numbered from 0.
func (l *List) All() iter.Seq2[int, Entry] {
	return func(yield func(int, Entry) bool) {
		decoder, index := gob.NewDecoder(flate.NewReader(bytes.NewReader(l.packed.Bytes()))), 0
		for i := range l.added {
			var entry Entry
			must(decoder.Decode(&entry))
			if l.withdrawn[i] {
				continue
			}
			if entry.Err = l.problems[i]; !yield(index, entry) {
				return
			}
			index++
		}
	}
}

// Names yields the entries' names in order.
func (l *List) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, entry := range l.All() {
			if !yield(entry.Name) {
				return
			}
		}
	}
}
