package dataset

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/backend"
)

// WriteEmbedding stores an image's embedding as NumPy's .npy, version 1.0.
func (f Folder) WriteEmbedding(image string, e *sambatch.Embedding) error {
	return f.Write("embeddings/"+image+".npy", func(w io.Writer) error {
		if _, err := w.Write(npyHeader(e.Shape())); err != nil {
			return err
		}
		_, err := w.Write(backend.Bytes(e.Values()))
		return err
	})
}

func npyHeader(shape []int) []byte {
	const magic, alignment = "\x93NUMPY\x01\x00", 64
	dimensions := strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ")
	text := fmt.Sprintf("{'descr': '<f4', 'fortran_order': False, 'shape': (%s), }", dimensions)
	text += strings.Repeat(" ", alignment-1-(len(magic)+2+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic), uint16(len(text))), text...)
}
