package dataset

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/backend"
)

// WriteEmbedding stores an image's embedding as NumPy's .npy, version 1.0.
func (f Folder) WriteEmbedding(name string, e *sambatch.Embedding) error {
	return f.Write(name, func(w io.Writer) error {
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

// ReadEmbedding takes only what WriteEmbedding wrote.
func (f Folder) ReadEmbedding(name string) ([]float32, error) {
	data, err := os.ReadFile(f.Join(name))
	if err != nil {
		return nil, fmt.Errorf("%w; make it with --save embeddings", err)
	}
	values, ok := parseNpy(data)
	if !ok {
		return nil, fmt.Errorf("%s is damaged; delete it, and run its folder's command again", f.Join(name))
	}
	return values, nil
}

func parseNpy(data []byte) (values []float32, ok bool) {
	const headerBytes, channels = 128, 256
	grid := int(math.Sqrt(float64(max(len(data)-headerBytes, 0) / 4 / channels)))
	values = make([]float32, channels*grid*grid)
	rest, ok := bytes.CutPrefix(data, npyHeader([]int{1, channels, grid, grid}))
	return values, ok && copy(backend.Bytes(values), rest) == len(rest)
}
