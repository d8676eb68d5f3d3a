package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
)

// LooksTruncated reports whether a file starts as ours of that name do, and stops before its end.
// Text that stops at the end of a line looks edited instead, since that is how someone removes an object.
func LooksTruncated(name string, file *io.SectionReader) bool {
	const sample = 256
	head, tail := make([]byte, min(sample, file.Size())), make([]byte, min(sample, file.Size()))
	_, _ = file.ReadAt(head, 0) // what cannot be read stays zero, and matches no format
	_, _ = file.ReadAt(tail, file.Size()-int64(len(tail)))
	starts := func(text string) bool {
		return strings.HasPrefix(text, string(head)) || bytes.HasPrefix(head, []byte(text))
	}
	ends := func(text string) bool { return bytes.HasSuffix(tail, []byte(text)) }

	switch path.Ext(name) {
	case ".npy":
		return starts(npyMagic) && npyIsShort(head, file.Size())
	case ".png":
		return starts(pngSignature) && !ends(pngEnd)
	case ".html":
		return starts("<!doctype html>\n<html") && !bytes.Contains(tail, []byte("</html>"))
	case ".tif":
		return (starts(classicTIFFStart) || starts(bigTIFFStart)) && !ends(labelTIFFEnd)
	case ".json", ".geojson":
		return (starts("{") || starts("[")) && jsonIsUnfinished(file)
	case ".csv":
		headers := []string{amgHeader, SkippedHeader, TableHeader, tableHeaderWithUnits, cutoutHeader}
		return slices.ContainsFunc(headers, starts) && !ends("\n")
	case ".yaml":
		return (starts(yoloIndexStart) || starts(yoloSplitsStart)) && !ends("]\n")
	case ".txt":
		return (len(bytes.Trim(head, "0123456789. \n")) == 0 || starts(YOLOListStart)) && !ends("\n")
	}
	return false
}

// jsonIsUnfinished goes token by token, since a combined file may be larger than memory.
func jsonIsUnfinished(file io.Reader) bool {
	decoder := json.NewDecoder(file)
	decoder.UseNumber()
	for depth := 0; ; {
		token, err := decoder.Token()
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if err != nil || depth == 0 {
			return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		}
	}
}
