package tiff

import (
	"io"
	"sync"
)

// File is a Source that stays on the disk. It is safe for concurrent use.
type File struct {
	content io.ReaderAt
	size    uint64

	mutex sync.Mutex
	// nearby holds the bytes from nearbyStart on, since a directory is read in many small steps.
	nearby      Bytes
	nearbyStart uint64
	err         error
}

// NewFile takes a file of the given size.
func NewFile(content io.ReaderAt, size int64) *File {
	return &File{content: content, size: uint64(size)}
}

// Section implements Source.
func (f *File) Section(start, length uint64) []byte {
	const leastRead, longestField = 1 << 10, 64 << 20
	if start > f.size || length > f.size-start || length > longestField {
		return nil
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if part := f.nearby.Section(start-f.nearbyStart, length); start >= f.nearbyStart && part != nil {
		return part
	}
	data := make([]byte, min(max(length, leastRead), f.size-start))
	if err := f.fill(data, start); err != nil {
		f.err = err
		return nil
	}
	if length <= leastRead {
		f.nearby, f.nearbyStart = data, start
	}
	return data[:length]
}

// Err returns a failure of the disk that Section has met. A tag that it hid would otherwise pass for an absent one.
func (f *File) Err() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.err
}

func (f *File) fill(buffer []byte, start uint64) error {
	if start > f.size || uint64(len(buffer)) > f.size-start {
		return io.ErrUnexpectedEOF
	}
	if count, err := f.content.ReadAt(buffer, int64(start)); count < len(buffer) {
		return err
	}
	return nil
}
