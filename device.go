package sambatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/backend/cpu"
	"github.com/sambatch/sambatch/internal/backend/cuda"
	"github.com/sambatch/sambatch/internal/machine"
	"github.com/sambatch/sambatch/internal/simd"
)

// Device is something that can run a model.
type Device struct {
	// ID selects the device in [Options]: "cpu", or "cuda:0" for the first NVIDIA GPU.
	ID string
	// Name is for people.
	Name string
	// FreeBytes is the memory that is available now, or 0 where the system does not say.
	FreeBytes int64
	// Threads is the number of CPU threads that the process may use.
	Threads int
	// Multiprocessors and Capability describe a GPU. An H100 has 132 and 90.
	Multiprocessors, Capability int
}

func (d Device) isGPU() bool { return strings.HasPrefix(d.ID, "cuda") }

// Devices returns the CPU, and then each GPU that can run a model.
func Devices() ([]Device, error) {
	devices := []Device{cpuDevice()}
	gpus, _ := cuda.Find() // a machine without one is no error
	for _, gpu := range gpus {
		if gpu.Supports(precisions["fp32"]) != nil {
			continue
		}
		device, err := gpuDevice(gpu)
		if err != nil {
			return devices, err
		}
		devices = append(devices, device)
	}
	return devices, nil
}

func cpuDevice() Device {
	return Device{
		ID: "cpu", Name: fmt.Sprintf("%s (%s)", machine.Processor(), simd.InstructionSet()),
		FreeBytes: machine.AvailableBytes(), Threads: runtime.GOMAXPROCS(0),
	}
}

func gpuDevice(gpu cuda.GPU) (Device, error) {
	free, _, err := gpu.Memory()
	return Device{
		ID: gpu.ID(), Name: gpu.Name, FreeBytes: max(free, 1), Threads: runtime.GOMAXPROCS(0),
		Multiprocessors: gpu.Multiprocessors, Capability: gpu.Capability,
	}, err
}

// opened is a device that is ready for an engine.
type opened struct {
	Device
	backend  backend.Backend
	whyNoGPU string
}

// measure describes the device as it is now.
func (o opened) measure() (Device, error) {
	if gpu, ok := o.backend.(*cuda.Backend); ok {
		return gpuDevice(gpu.GPU)
	}
	return cpuDevice(), nil
}

func (o *Options) openDevice(ctx context.Context) (opened, error) {
	var whyNoGPU string
	if o.Device != "cpu" {
		gpu, err := o.openGPU(ctx)
		if err == nil || o.Device != "auto" || ctx.Err() != nil {
			return gpu, err
		}
		if o.needsGPU() {
			return gpu, fmt.Errorf("precision %s needs a GPU: %w", o.Precision, err)
		}
		whyNoGPU = strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	d := cpuDevice()
	return opened{d, cpu.New(cmp.Or(o.Threads, d.Threads)), whyNoGPU}, nil
}

func (o *Options) openGPU(ctx context.Context) (opened, error) {
	gpus, err := cuda.Find()
	if err != nil {
		return opened{}, err
	}
	precision := o.precisionOn(Device{ID: "cuda"})
	chosen := max(0, slices.IndexFunc(gpus, func(gpu cuda.GPU) bool { return gpu.Supports(precision) == nil }))
	if strings.Contains(o.Device, ":") {
		if chosen = slices.IndexFunc(gpus, func(gpu cuda.GPU) bool { return gpu.ID() == o.Device }); chosen < 0 {
			return opened{}, fmt.Errorf("there is no %s; the last GPU is %s", o.Device, gpus[len(gpus)-1].ID())
		}
	}
	gpu, err := cuda.Open(gpus[chosen], precision)
	if err != nil {
		return opened{}, err
	}
	var device Device
	if err = gpu.SelfCheck(ctx); err == nil {
		// By now the kernels and libraries have taken their share of the memory.
		device, err = gpuDevice(gpu.GPU)
	}
	if err != nil {
		return opened{}, errors.Join(err, gpu.Close())
	}
	return opened{Device: device, backend: gpu}, nil
}
