package cuda

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/sambatch/sambatch/internal/cudrv"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/kernels"
)

// oldestDriver is the CUDA version whose PTX the kernels are in.
const oldestDriver = 12040

// GPU is a visible device. Finding it takes none of its memory.
type GPU struct {
	Ordinal int
	Name    string
	// Capability is the compute capability, such as 86.
	Capability      int
	Multiprocessors int
	// DriverVersion is the newest CUDA that the driver supports, such as 12040.
	DriverVersion int

	driver *cudrv.Driver
	device int32
}

// Find returns at least one GPU, or says why there is none.
func Find() ([]GPU, error) {
	driver, err := cudrv.System.Driver()
	if err != nil {
		return nil, err
	}
	var version, count int32
	if err := driver.DriverGetVersion(&version); err != nil {
		return nil, err
	}
	if version < oldestDriver {
		return nil, fmt.Errorf("the NVIDIA driver supports CUDA %s, and %s is needed; install driver 550 or later", Version(int(version)), Version(oldestDriver))
	}
	if err = driver.Init(0); err == nil {
		err = driver.DeviceGetCount(&count)
	}
	if err == nil && count == 0 {
		err = errors.New("it counts none")
	}
	if err != nil {
		return nil, fmt.Errorf("the NVIDIA driver finds no GPU (%w); check nvidia-smi and CUDA_VISIBLE_DEVICES", err)
	}
	gpus := make([]GPU, count)
	for i := range gpus {
		gpus[i] = GPU{Ordinal: i, DriverVersion: int(version), driver: driver}
		if err := gpus[i].describe(); err != nil {
			return nil, err
		}
	}
	return gpus, nil
}

// Version spells a CUDA version as people do.
func Version(number int) string { return fmt.Sprintf("%d.%d", number/1000, number%1000/10) }

func (g *GPU) describe() error {
	if err := g.driver.DeviceGet(&g.device, int32(g.Ordinal)); err != nil {
		return err
	}
	var major, minor, multiprocessors int32
	name := make([]byte, 256)
	err := errors.Join(
		g.driver.DeviceGetName(&name[0], int32(len(name)), g.device),
		g.driver.DeviceGetAttribute(&multiprocessors, cudrv.AttributeMultiprocessors, g.device),
		g.driver.DeviceGetAttribute(&major, cudrv.AttributeComputeMajor, g.device),
		g.driver.DeviceGetAttribute(&minor, cudrv.AttributeComputeMinor, g.device),
	)
	name, _, _ = bytes.Cut(name, []byte{0})
	g.Name, g.Capability, g.Multiprocessors = string(name), int(10*major+minor), int(multiprocessors)
	return err
}

// ID is the name that selects the GPU.
func (g GPU) ID() string { return fmt.Sprint("cuda:", g.Ordinal) }

// Supports says why the GPU cannot run a precision, if it cannot.
func (g GPU) Supports(precision graph.Type) error {
	switch {
	case kernels.PTX(g.Capability, false) == "":
		return fmt.Errorf("%s has compute capability %.1f, and 7.5 or later is needed", g.Name, float64(g.Capability)/10)
	case kernels.PTX(g.Capability, precision == graph.BFloat16) == "":
		return fmt.Errorf("%s has no bf16, which came with compute capability 8.0; use fp16 or fp32", g.Name)
	}
	return nil
}

// Memory returns the free and total bytes. It needs the GPU's context, which takes a moment to start.
func (g GPU) Memory() (free, total int64, err error) {
	var context cudrv.Handle
	if err := g.driver.DevicePrimaryCtxRetain(&context, g.device); err != nil {
		return 0, 0, err
	}
	var freeBytes, totalBytes uint64
	err = g.driver.In(context, func() error { return g.driver.MemGetInfo(&freeBytes, &totalBytes) })
	return int64(freeBytes), int64(totalBytes), errors.Join(err, g.driver.DevicePrimaryCtxRelease(g.device))
}
