// Package textfile reads text as editors and spreadsheets save it.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the limit for one file.
const MaxBytes = 2<<30 - 1

// Read is ReadFrom for a file. Text that is not Unicode is taken as Windows-1252, which Excel writes.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := ReadFrom(file)
	if err == nil && !utf8.Valid(data) {
		return charmap.Windows1252.NewDecoder().Bytes(data)
	}
	return data, err
}

// ReadFrom turns UTF-16 into UTF-8, drops byte order marks, and ends lines with \n. Other bytes stay as they are.
func ReadFrom(source io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(encoding.Nop.NewDecoder())), MaxBytes))
	if len(data) == MaxBytes {
		return nil, fmt.Errorf("it is over the limit of %d GiB; split it", (MaxBytes+1)>>30)
	}
	for _, pair := range [][2]string{{"\r\n", "\n"}, {"\r", "\n"}, {"\n\ufeff", "\n"}} {
		if bytes.Contains(data, []byte(pair[0])) {
			data = bytes.ReplaceAll(data, []byte(pair[0]), []byte(pair[1]))
		}
	}
	return bytes.TrimRight(data, "\x1a"), err
}
