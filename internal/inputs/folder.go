package inputs

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
)

// eachChild visits a folder in order of name, and says which children are plain files.
// It packs the names, since os.ReadDir takes several times their size.
func eachChild(path string, visit func(name string, plain bool)) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	const plainEnd, otherEnd = '\x00', '/' // neither can be in a name
	var packed []byte
	var starts []int
	for err == nil {
		var children []os.DirEntry
		children, err = folder.ReadDir(1024)
		for _, child := range children {
			end := byte(otherEnd)
			if child.Type().IsRegular() {
				end = plainEnd
			}
			starts, packed = append(starts, len(packed)), append(append(packed, child.Name()...), end)
		}
	}
	_ = folder.Close() // it was only read
	nameAt := func(start int) []byte {
		end := start
		for packed[end] != plainEnd && packed[end] != otherEnd {
			end++
		}
		return packed[start:end]
	}
	slices.SortFunc(starts, func(a, b int) int { return bytes.Compare(nameAt(a), nameAt(b)) })
	for _, start := range starts {
		name := nameAt(start)
		visit(string(name), packed[start+len(name)] == plainEnd)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
