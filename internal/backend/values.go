package backend

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/half"
)

// Bytes returns the memory of values, for Read and Write. T must hold no pointers.
func Bytes[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}

// HalfFormats has an entry for each 16-bit type.
var HalfFormats = map[graph.Type]*half.Format{graph.Float16: half.Float16, graph.BFloat16: half.BFloat16}

// Encode returns values as a tensor of the given type stores them. The result may share their memory.
func Encode(values []float32, t graph.Type) []byte {
	switch t {
	case graph.Float32:
		return Bytes(values)
	case graph.Int32:
		return convert(values, func(x float32) int32 { return int32(x) })
	case graph.Uint8:
		return convert(values, func(x float32) uint8 { return uint8(x) })
	}
	return convert(values, HalfFormats[t].Round)
}

func convert[T any](values []float32, each func(float32) T) []byte {
	converted := make([]T, len(values))
	for i, value := range values {
		converted[i] = each(value)
	}
	return Bytes(converted)
}

// Decode is the reverse of Encode.
func Decode(data []byte, t graph.Type) []float64 {
	value := func(raw []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(raw)) }
	switch t {
	case graph.Int32:
		value = func(raw []byte) float32 { return float32(int32(binary.LittleEndian.Uint32(raw))) }
	case graph.Uint8:
		value = func(raw []byte) float32 { return float32(raw[0]) }
	case graph.Float16, graph.BFloat16:
		table := HalfFormats[t].Values()
		value = func(raw []byte) float32 { return table[binary.LittleEndian.Uint16(raw)] }
	}
	values := make([]float64, 0, len(data)/int(t.Size()))
	for raw := range slices.Chunk(data, int(t.Size())) {
		values = append(values, float64(value(raw)))
	}
	return values
}
