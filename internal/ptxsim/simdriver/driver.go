package simdriver

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/sambatch/sambatch/internal/cudrv"
)

func store[T any](to *T, value T) error {
	*to = value
	return nil
}

func (m *Machine) driver() *cudrv.Driver {
	d := &cudrv.Driver{}
	m.addDevices(d)
	m.addMemory(d)
	m.addStreams(d)
	m.addKernels(d)
	return d
}

func (m *Machine) addDevices(d *cudrv.Driver) {
	d.Init = func(uint32) error {
		require(len(m.devices) > 0, "CUDA_ERROR_NO_DEVICE")
		return nil
	}
	d.DriverGetVersion = func(version *int32) error { return store(version, m.Version) }
	d.DeviceGetCount = func(count *int32) error { return store(count, int32(len(m.devices))) }
	d.DeviceGet = store[int32]
	d.DeviceGetName = func(name *byte, room, device int32) error {
		copy(unsafe.Slice(name, room), fmt.Sprintf("Simulated sm_%d\x00", m.devices[device].Capability))
		return nil
	}
	d.DeviceGetAttribute = func(value *int32, attribute, device int32) error {
		capability := int32(m.devices[device].Capability)
		known, found := map[int32]int32{cudrv.AttributeMultiprocessors: 4, cudrv.AttributeComputeMajor: capability / 10, cudrv.AttributeComputeMinor: capability % 10}[attribute]
		require(found, "unknown attribute %d", attribute)
		return store(value, known)
	}
	d.DevicePrimaryCtxRetain = func(context *cudrv.Handle, device int32) error {
		m.devices[device].retained++
		return store(context, m.devices[device].context)
	}
	d.DevicePrimaryCtxRelease = func(device int32) error {
		require(m.devices[device].retained > 0, "the context is not retained")
		m.devices[device].retained--
		return nil
	}
	d.CtxPushCurrent = func(context cudrv.Handle) error {
		gpu := lookUp[device](m, context)
		require(gpu.retained > 0, "the context has been released")
		m.current[threadID()] = append(m.current[threadID()], gpu)
		return nil
	}
	d.CtxPopCurrent = func(context *cudrv.Handle) error {
		*context = m.device().context
		m.current[threadID()] = m.current[threadID()][:len(m.current[threadID()])-1]
		return nil
	}
}

// Resize changes a GPU's memory, as another process that takes some would.
func (m *Machine) Resize(gpu int, bytes uint64) { m.devices[gpu].Bytes = bytes }

func (d *device) free() uint64 { return d.Bytes - min(d.memory.Allocated(), d.Bytes) }

// pinnedSpan refuses pageable memory, from which a real copy would not be asynchronous.
func (m *Machine) pinnedSpan(start *byte, bytes uint64) []byte {
	require(slices.ContainsFunc(m.pinned, func(block []byte) bool {
		offset := uint64(uintptr(unsafe.Pointer(start)) - uintptr(unsafe.Pointer(&block[0])))
		return offset < uint64(len(block)) && offset+bytes <= uint64(len(block))
	}), "the host memory is not pinned")
	return unsafe.Slice(start, bytes)
}

func (m *Machine) addMemory(d *cudrv.Driver) {
	d.MemGetInfo = func(free, total *uint64) error {
		*free = m.device().free()
		return store(total, m.device().Bytes)
	}
	d.MemAlloc = func(address *cudrv.Address, bytes uint64) error {
		if bytes > m.device().free() {
			return cudrv.ErrOutOfMemory
		}
		return store(address, cudrv.Address(m.device().memory.Allocate(bytes)))
	}
	d.MemFree = func(address cudrv.Address) error { return m.device().memory.Free(uint64(address)) }
	d.MemAllocHost = func(pinned **byte, bytes uint64) error {
		m.pinned = append(m.pinned, make([]byte, bytes))
		return store(pinned, &m.pinned[len(m.pinned)-1][0])
	}
	d.MemFreeHost = func(pinned *byte) error {
		i := slices.IndexFunc(m.pinned, func(block []byte) bool { return &block[0] == pinned })
		require(i >= 0, "that is no pinned allocation")
		m.pinned = slices.Delete(m.pinned, i, i+1)
		return nil
	}
	d.MemcpyHtoDAsync = func(to cudrv.Address, from *byte, bytes uint64, stream cudrv.Handle) error {
		data := m.pinnedSpan(from, bytes)
		m.totals.Uploaded += bytes
		return m.enqueue(stream, func(gpu *device) error { return gpu.memory.Write(uint64(to), data) })
	}
	d.MemcpyDtoHAsync = func(to *byte, from cudrv.Address, bytes uint64, stream cudrv.Handle) error {
		data := m.pinnedSpan(to, bytes)
		if m.totals.Downloaded += bytes; m.Hollow {
			clear(data)
		}
		return m.enqueue(stream, func(gpu *device) error { return gpu.memory.Read(data, uint64(from)) })
	}
	d.MemcpyDtoDAsync = func(to, from cudrv.Address, bytes uint64, stream cudrv.Handle) error {
		return m.enqueue(stream, func(gpu *device) error {
			data := make([]byte, bytes)
			if err := gpu.memory.Read(data, uint64(from)); err != nil {
				return err
			}
			return gpu.memory.Write(uint64(to), data)
		})
	}
}
