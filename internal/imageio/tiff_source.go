package imageio

import (
	"cmp"
	"io"
)

// readTIFFHeader skips to the directory. That uses up a stream, but leaves a source that can seek where it was.
func (r Reader) readTIFFHeader(source io.Reader, head []byte, fileBytes int64) (_ *File, err error) {
	defer contain(&err)
	parts := &sparseSource{fileBytes: fileBytes, windows: []window{{0, head}}}
	parts.source = &forwardReader{stream: source, position: int64(len(head))}
	if file, ok := randomAccess(source, int64(len(head)), fileBytes); ok {
		parts.source = file
	}
	f := &File{Data: head, reader: r, format: tiffFormat}
	t, err := openTIFFHeader(parts)
	if err = cmp.Or(parts.err, err); err != nil {
		return nil, f.explain(err)
	}
	if r.readsCells() {
		return f, f.setCost(t.Cost(fileBytes), fileBytes)
	}
	return f, f.setSize(t.Size, t.BytesPerPixel(), fileBytes)
}

// randomAccess returns the image's bytes in a source that can seek, and of which some were read already.
func randomAccess(source io.Reader, alreadyRead, fileBytes int64) (io.ReaderAt, bool) {
	file, ok := source.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil, false
	}
	position, err := file.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(file, position-alreadyRead, fileBytes), err == nil
}

// windowBytes is read on each side of a wanted part, since a directory's values lie close to it.
const windowBytes = 512 << 10

// sparseSource is a tiff.Source that keeps only windows around the parts that are asked for. Many writers put the
// directory after the pixels, and this finds it without holding them.
type sparseSource struct {
	source    io.ReaderAt
	fileBytes int64
	windows   []window
	// err is the first failure to read a part that the file should have.
	err error
}

type window struct {
	start int64
	data  []byte
}

// Section implements tiff.Source.
func (s *sparseSource) Section(start, length uint64) []byte {
	if size := uint64(s.fileBytes); start > size || length > size-start || s.err != nil {
		return nil
	}
	for _, w := range s.windows {
		if part := section(w.data, int64(start)-w.start, int64(length)); part != nil {
			return part
		}
	}
	low, high := max(int64(start)-windowBytes, 0), min(int64(start+length)+windowBytes, s.fileBytes)
	data := make([]byte, high-low)
	// A stream cannot go back, so what the latest window has is taken from there.
	latest := s.windows[len(s.windows)-1]
	known := 0
	if latest.start <= int64(start) {
		data, low = data[max(latest.start-low, 0):], max(low, latest.start)
		known = copy(data, skip(latest.data, low-latest.start))
	}
	if count, err := s.source.ReadAt(data[known:], low+int64(known)); count < len(data)-known {
		s.err = err
		return nil
	}
	s.windows = append(s.windows, window{low, data})
	return section(data, int64(start)-low, int64(length))
}

// forwardReader is an io.ReaderAt for a stream, which can only skip ahead.
type forwardReader struct {
	stream   io.Reader
	position int64
}

func (f *forwardReader) ReadAt(buffer []byte, offset int64) (int, error) {
	if offset < f.position {
		return 0, errHeadTooShort
	}
	if _, err := io.CopyN(io.Discard, f.stream, offset-f.position); err != nil {
		return 0, err
	}
	f.position = offset + int64(len(buffer))
	return io.ReadFull(f.stream, buffer)
}
