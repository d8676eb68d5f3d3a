package inputs

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sambatch/sambatch/internal/imageio"
)

func isArchive(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".tar") || strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz")
}

// isCompressed goes by the content, since some data sets call a compressed archive .tar.
func isCompressed(file io.ReaderAt) bool {
	var head [3]byte
	_, err := file.ReadAt(head[:], 0)
	return err == nil && string(head[:]) == "\x1f\x8b\x08"
}

// Cursor reads archives' members. Reading them in order passes through each archive once.
type Cursor struct {
	file   *os.File
	reader *tar.Reader
	header *tar.Header
	member int
}

// Close closes the current archive.
func (c *Cursor) Close() {
	if c.file != nil {
		_ = c.file.Close() // it was only read
	}
	*c = Cursor{}
}

func (c *Cursor) seek(archive string, member int) (err error) {
	if c.reader == nil || c.file.Name() != archive || member <= c.member {
		c.Close()
		if c.file, err = os.Open(archive); err != nil {
			return err
		}
		var stream io.Reader = c.file
		if isCompressed(c.file) {
			if stream, err = gzip.NewReader(c.file); err != nil {
				return err
			}
		}
		c.reader = tar.NewReader(stream)
	}
	for ; c.member < member && err == nil; c.member++ {
		c.header, err = c.reader.Next()
	}
	return err
}

// Read returns a member's bytes, once its size and its header have passed the reader's checks.
func (c *Cursor) Read(entry Entry, reader imageio.Reader) ([]byte, error) {
	if err := reader.CheckSize(entry.Bytes); err != nil {
		return nil, err
	}
	err := c.seek(entry.Path, entry.Member)
	if err == nil && c.header.Size != entry.Bytes {
		err = errors.New("it changed during the run")
	}
	if err != nil {
		return nil, damaged(entry.Path, err)
	}
	member := &watchedReader{Reader: c.reader}
	data, err := reader.ReadStream(member, entry.Bytes)
	if member.err != nil {
		return nil, damaged(entry.Path, member.err)
	}
	return data, err
}

// watchedReader keeps its error, so that a damaged archive is not taken for a damaged image.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(data []byte) (int, error) {
	count, err := w.Reader.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return count, err
}

func damaged(archive string, err error) error {
	return fmt.Errorf("archive %s cannot be read to its end (%w); copy or download it again", archive, err)
}

// archive lists the images in one, under its own name. As when unpacking, a later member replaces one of the same name.
func (f *finder) archive(archive Entry) error {
	var c Cursor
	defer c.Close()
	archive.Stat() // opening it will report a failure
	places := map[string]int{}
	for {
		if err := c.seek(archive.Path, c.member+1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(archive.Path, err)
		}
		name := strings.TrimLeft(path.Clean(strings.ReplaceAll(c.header.Name, `\`, "/")), "/")
		if c.header.Typeflag == tar.TypeDir || IsLitter(name) {
			continue
		}
		if !HasImageName(name) {
			f.passOver(archive.Name + "/" + name)
			continue
		}
		entry := Entry{
			Name: archive.Name + "/" + name, Path: archive.Path, Member: c.member,
			Bytes: c.header.Size, Modified: c.header.ModTime.UnixNano(), ArchiveModified: archive.Modified,
		}
		switch {
		case !filepath.IsLocal(filepath.FromSlash(name)):
			entry.Err = fmt.Errorf("%s: its name leads out of the archive; pack it again with plain names", entry.Name)
		case c.header.Typeflag != tar.TypeReg:
			entry.Err = fmt.Errorf("%s: it is a link; pack it again with tar --dereference --hard-dereference", entry.Name)
		}
		if place, again := places[name]; again {
			f.found.withdrawn[place] = true
		} else if !f.isNew(entry.Name) {
			continue
		}
		places[name] = f.found.add(entry)
	}
}
