package simdriver

import (
	"errors"
	"unsafe"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/cudrv"
	"github.com/sambatch/sambatch/internal/graph"
)

type (
	ltHandle   struct{ gpu *device }
	attributes map[int32]uint64
	// layout is a column-major matrix.
	layout struct {
		valueType        graph.Type
		rows, cols, lead int
	}
)

var (
	ltTypes = map[int32]graph.Type{cudrv.Real32F: graph.Float32, cudrv.Real16F: graph.Float16, cudrv.Real16BF: graph.BFloat16}
	// The sizes are those that cublasLt.h documents.
	descSizes       = map[int32]uint64{cudrv.DescTransA: 4, cudrv.DescEpilogue: 4, cudrv.DescBiasPointer: 8}
	preferenceSizes = map[int32]uint64{cudrv.PreferenceWorkspace: 8, cudrv.PreferenceReductions: 4}
	onlyAlgorithm   = cudrv.Algorithm{7: 1}
)

func (m *Machine) setter(sizes map[int32]uint64) func(cudrv.Handle, int32, unsafe.Pointer, uint64) error {
	return func(handle cudrv.Handle, attribute int32, value unsafe.Pointer, bytes uint64) error {
		require(sizes[attribute] == bytes, "attribute %d does not have %d bytes", attribute, bytes)
		number := make([]uint64, 1)
		copy(backend.Bytes(number), unsafe.Slice((*byte)(value), bytes))
		(*lookUp[attributes](m, handle))[attribute] = number[0]
		return nil
	}
}

func (m *Machine) lt() *cudrv.Lt {
	return &cudrv.Lt{
		Path: "simulated", GetVersion: func() uint64 { return 120405 },
		Create: func(handle *cudrv.Handle) error { return m.create(handle, &ltHandle{m.device()}) },
		DescCreate: func(desc *cudrv.Handle, computeType, scaleType int32) error {
			require(computeType == cudrv.Compute32F && scaleType == cudrv.Real32F, "only float32 sums are simulated")
			return m.create(desc, &attributes{})
		},
		LayoutCreate: func(handle *cudrv.Handle, valueType int32, rows, cols uint64, lead int64) error {
			known, found := ltTypes[valueType]
			require(found && lead >= int64(rows), "the layout is impossible")
			return m.create(handle, &layout{known, int(rows), int(cols), int(lead)})
		},
		PreferenceCreate: func(handle *cudrv.Handle) error { return m.create(handle, &attributes{}) },
		DescSet:          m.setter(descSizes), PreferenceSet: m.setter(preferenceSizes),
		Destroy: destroyer[ltHandle](m), DescDestroy: destroyer[attributes](m),
		LayoutDestroy: destroyer[layout](m), PreferenceDestroy: destroyer[attributes](m),
		GetHeuristic: func(_, _, _, _, _, _, _ cudrv.Handle, _ int32, results *cudrv.Heuristic, count *int32) error {
			*results = cudrv.Heuristic{Algorithm: onlyAlgorithm}
			return store(count, 1)
		},
		Matmul: m.matmul,
	}
}

func (l layout) read(gpu *device, address cudrv.Address) ([]float64, error) {
	data := make([]byte, int64(l.cols*l.lead)*l.valueType.Size())
	err := gpu.memory.Read(data, uint64(address))
	return backend.Decode(data, l.valueType), err
}

// matmul is D = alpha·Aᵀ·B + beta·C + bias. It spoils both ends of its workspace, as the real one may.
func (m *Machine) matmul(handle, desc cudrv.Handle, alpha *float32, a cudrv.Address, aLayout cudrv.Handle, b cudrv.Address, bLayout cudrv.Handle,
	beta *float32, c cudrv.Address, cLayout cudrv.Handle, d cudrv.Address, dLayout cudrv.Handle,
	algorithm *cudrv.Algorithm, workspace cudrv.Address, workspaceBytes uint64, stream cudrv.Handle) error {
	settings := *lookUp[attributes](m, desc)
	left, right, out := *lookUp[layout](m, aLayout), *lookUp[layout](m, bLayout), *lookUp[layout](m, dLayout)
	scale, keep, biased, bias := float64(*alpha), float64(*beta), settings[cudrv.DescEpilogue] == cudrv.EpilogueBias, cudrv.Address(settings[cudrv.DescBiasPointer])
	require(lookUp[ltHandle](m, handle).gpu == m.device() && *algorithm == onlyAlgorithm, "the handle or the algorithm is foreign")
	require(settings[cudrv.DescTransA] == cudrv.Transposed && *lookUp[layout](m, cLayout) == out && out.lead == out.rows, "that form is not simulated")
	require(left.rows == right.rows && left.cols == out.rows && right.cols == out.cols && left.valueType == right.valueType, "the matrices do not fit")
	require((a|b|c|d|bias|workspace)%256 == 0, "a pointer is not aligned to 256 bytes")

	return m.enqueue(stream, func(gpu *device) error {
		m.clock += m.LtMilliseconds
		if m.Blocks != nil {
			return errors.New("cuBLASLt cannot be sampled")
		}
		addends, offsets := make([]float64, out.rows*out.cols), make([]float64, out.rows)
		lefts, leftErr := left.read(gpu, a)
		rights, err := right.read(gpu, b)
		if err == nil && keep != 0 {
			addends, err = out.read(gpu, c)
		}
		if err == nil && biased {
			offsets, err = layout{out.valueType, out.rows, 1, out.rows}.read(gpu, bias)
		}
		result := make([]float32, len(addends))
		for i := range result {
			row, col, sum := i%out.rows, i/out.rows, 0.0
			for k := range left.rows {
				sum += lefts[row*left.lead+k] * rights[col*right.lead+k]
			}
			result[i] = float32(scale*sum + keep*addends[i] + offsets[row])
		}
		return errors.Join(leftErr, err, gpu.memory.Write(uint64(d), backend.Encode(result, out.valueType)),
			gpu.memory.Write(uint64(workspace), []byte{0}), gpu.memory.Write(uint64(workspace)+workspaceBytes-1, []byte{0}))
	})
}
