package cuda

import (
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/sambatch/sambatch/internal/backend/host"
	"github.com/sambatch/sambatch/internal/cudrv"
)

// These repeat constants of kernels/tensor.cuh.
const (
	warp         = 32
	blockThreads = 128
)

// launch is one call of a kernel. Each argument has the layout of its C type, with no gap inside.
type launch struct {
	kernel          string
	grid            [3]int
	threads, shared int
	arguments       []any
}

// flat is the usual launch: so many threads for each item.
func flat(kernel string, threads, items int, arguments ...any) launch {
	return launch{kernel, [3]int{host.Blocks(threads, blockThreads), items, 1}, blockThreads, 0, arguments}
}

func pack(arguments []any) (packed []byte, err error) {
	for _, argument := range arguments {
		t := reflect.TypeOf(argument)
		start := host.Blocks(len(packed), t.Align()) * t.Align()
		packed = append(packed, make([]byte, start+int(t.Size())-len(packed))...)
		if _, err := binary.Encode(packed[start:], binary.LittleEndian, argument); err != nil {
			return nil, err
		}
	}
	return packed, nil
}

type function struct {
	handle cudrv.Handle
	shared int // the most that it has been allowed
}

// function raises a kernel's limit on shared memory as needed. A launch may have only 48 KiB unasked.
func (b *Backend) function(name string, shared int) (cudrv.Handle, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	f := b.functions[name]
	if f == nil {
		f = &function{}
		if err := b.driver.ModuleGetFunction(&f.handle, b.module, name); err != nil {
			return 0, err
		}
		b.functions[name] = f
	}
	if shared > f.shared {
		if err := b.driver.FuncSetAttribute(f.handle, cudrv.FunctionMaxDynamicBytes, int32(shared)); err != nil {
			return 0, err
		}
		f.shared = shared
	}
	return f.handle, nil
}

func (b *Backend) start(l launch, stream cudrv.Handle) error {
	packed, err := pack(l.arguments)
	var handle cudrv.Handle
	if err == nil {
		handle, err = b.function(l.kernel, l.shared)
	}
	if err == nil {
		err = b.driver.LaunchKernel(handle, uint32(l.grid[0]), uint32(l.grid[1]), uint32(l.grid[2]),
			uint32(l.threads), 1, 1, uint32(l.shared), stream, nil, cudrv.Pack(packed))
	}
	if err != nil {
		return fmt.Errorf("kernel %s: %w", l.kernel, err)
	}
	return nil
}
