package inputs

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// Store writes, through gzip, each name and then a path, each ended by a zero byte.
// The paths are absolute, or empty unless withPaths is set.
func (l *List) Store(w io.Writer, withPaths bool) error {
	compressor := gzip.NewWriter(w)
	for _, entry := range l.All() {
		var path string
		if withPaths {
			path, _ = filepath.Abs(entry.Path) // without a working folder, no path is of use
		}
		if _, err := fmt.Fprintf(compressor, "%s\x00%s\x00", entry.Name, path); err != nil {
			return err
		}
	}
	return compressor.Close()
}

// Restore reads what Store wrote. The entries serve to find results, and not to read images.
func Restore(r io.Reader) (*List, error) {
	plain, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	return parseStored(bufio.NewReader(plain))
}

func parseStored(fields *bufio.Reader) (*List, error) {
	for l := newList(); ; {
		name, err := fields.ReadString(0)
		if name == "" && errors.Is(err, io.EOF) {
			return l.seal(), nil
		}
		path, pathErr := fields.ReadString(0)
		if err := errors.Join(err, pathErr); err != nil {
			return nil, err
		}
		l.add(Entry{Name: strings.TrimSuffix(name, "\x00"), Path: strings.TrimSuffix(path, "\x00")})
	}
}
