package imageio

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
)

// CheckSize refuses a file that is over the limit for one that is read whole.
func (r Reader) CheckSize(bytes int64) error {
	return checkSize(bytes, cmp.Or(r.MaxFileBytes, MaxFileBytes), "")
}

// checkTIFFSize is CheckSize for a TIFF on the disk. Its limit is higher where only parts of it are read.
func (r Reader) checkTIFFSize(bytes int64) error {
	if r.ByWindow || r.Page > 0 {
		return checkSize(bytes, cmp.Or(r.MaxFileBytes, MaxWindowedFileBytes), "")
	}
	return checkSize(bytes, cmp.Or(r.MaxFileBytes, MaxFileBytes), tileAdvice(true))
}

// CheckPath refuses a file whose size Load would refuse.
func (r Reader) CheckPath(path string) error {
	source, fileBytes, err := openRegular(path)
	if err != nil {
		return err
	}
	defer source.Close()
	if isTIFF(source) {
		return r.checkTIFFSize(fileBytes)
	}
	return r.CheckSize(fileBytes)
}

func checkSize(bytes, limit int64, advice string) error {
	if bytes > limit {
		return fmt.Errorf("the file has %d bytes, over the limit of %d; %sshrink it, or raise --max-file-size", bytes, limit, advice)
	}
	return nil
}

// Load reads a file and its header, or of a TIFF that stays on the disk only the header.
func (r Reader) Load(path string) (*File, error) {
	source, fileBytes, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if isTIFF(source) {
		if err := r.checkTIFFSize(fileBytes); err != nil {
			return nil, err
		}
		if r.readsCells() {
			return r.onDisk(source)
		}
	}
	data, err := r.ReadStream(source, fileBytes)
	if err != nil {
		return nil, err
	}
	return r.Inspect(data)
}

// ReadStream reads a file of the given size whole, unless its size, first bytes or header already rule it out.
func (r Reader) ReadStream(source io.Reader, fileBytes int64) ([]byte, error) {
	head, err := r.readFirstBytes(source, fileBytes)
	if err != nil {
		return nil, err
	}
	// Skipping to a TIFF's directory would lose the pixels of a stream, so that check waits until they are read.
	if _, canSkip := randomAccess(source, int64(len(head)), fileBytes); !canSkip && tiffFormat.matches(head) {
		if head, err = readUpTo(source, head, fileBytes); err != nil {
			return nil, err
		}
	}
	file, err := r.readHeader(source, head, fileBytes)
	if err != nil {
		return nil, err
	}
	return readUpTo(source, file.Data, fileBytes)
}

// Measure returns a file's pixels and NeedBytes, mostly from its first part alone. Both are 0 if it cannot be read.
func (r Reader) Measure(path string) (size image.Point, needBytes int64) {
	source, fileBytes, err := openRegular(path)
	if err != nil {
		return image.Point{}, 0
	}
	defer source.Close()
	if !r.readsCells() || !isTIFF(source) {
		return r.MeasureStream(source, fileBytes)
	}
	file, err := r.onDisk(source)
	if err != nil || r.checkTIFFSize(fileBytes) != nil {
		return image.Point{}, 0
	}
	return file.size, file.NeedBytes
}

// MeasureStream is Measure for a file of the given size that has no path, such as an archive's member.
func (r Reader) MeasureStream(source io.Reader, fileBytes int64) (size image.Point, needBytes int64) {
	head, err := r.readFirstBytes(source, fileBytes)
	if err != nil {
		return image.Point{}, 0
	}
	file, err := r.readHeader(source, head, fileBytes)
	if err != nil {
		return image.Point{}, 0
	}
	return file.size, file.NeedBytes
}

// openRegular looks before it opens, because opening a named pipe would wait for a writer.
func openRegular(path string) (source *os.File, fileBytes int64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, errors.New("it is not a regular file")
	}
	source, err = os.Open(path)
	return source, info.Size(), err
}

// firstHeadBytes holds the header of nearly every file. Metadata can push it further back.
const firstHeadBytes = 64 << 10

var errHeadTooShort = errors.New("the header lies beyond the part of the file that was read")

func (r Reader) readFirstBytes(source io.Reader, fileBytes int64) ([]byte, error) {
	if err := r.CheckSize(fileBytes); err != nil {
		return nil, err
	}
	return readUpTo(source, nil, min(firstHeadBytes, fileBytes))
}

// readHeader reads on from a file's head until it has the header. The result's Data is the head, which may have grown.
func (r Reader) readHeader(source io.Reader, head []byte, fileBytes int64) (*File, error) {
	if tiffFormat.matches(head) && int64(len(head)) < fileBytes {
		return r.readTIFFHeader(source, head, fileBytes)
	}
	for {
		file, err := r.inspect(head, fileBytes)
		if !errors.Is(err, errHeadTooShort) {
			return file, err
		}
		if head, err = readUpTo(source, head, min(8*int64(len(head)), fileBytes)); err != nil {
			return nil, err
		}
	}
}

// readUpTo extends the part of a file that was already read to the given length.
func readUpTo(source io.Reader, head []byte, length int64) ([]byte, error) {
	if int64(len(head)) >= length {
		return head, nil
	}
	data := make([]byte, length)
	copy(data, head)
	_, err := io.ReadFull(source, data[len(head):])
	if endsEarly(err) {
		return nil, fmt.Errorf("the file ends early (%w); copy or download it again", io.ErrUnexpectedEOF)
	}
	return data, err
}
