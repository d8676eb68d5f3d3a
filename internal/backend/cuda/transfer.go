package cuda

import (
	"errors"
	"unsafe"

	"github.com/sambatch/sambatch/internal/cudrv"
)

const (
	// Enough for both of the encoder's lanes and the decoder to move data at once, on several threads.
	ferryCount = 6
	chunkBytes = 1 << 20
)

// ferry moves data on a stream of its own, so that transfers overlap kernels. It has two pinned buffers:
// the host copies through one while the GPU works on the other.
type ferry struct {
	stream  cudrv.Handle
	buffers [2][]byte
	moved   [2]cudrv.Handle
}

func (b *Backend) openFerries() error {
	var pinned *byte
	if err := b.driver.MemAllocHost(&pinned, 2*ferryCount*chunkBytes); err != nil {
		return err
	}
	b.cleanups = append(b.cleanups, func() error { return b.driver.MemFreeHost(pinned) })
	memory := unsafe.Slice(pinned, 2*ferryCount*chunkBytes)
	b.ferries = make(chan *ferry, ferryCount)
	for range ferryCount {
		f := &ferry{}
		err := b.newStream(&f.stream)
		for i := range f.buffers {
			f.buffers[i], memory = memory[:chunkBytes], memory[chunkBytes:]
			err = errors.Join(err, b.newEvent(&f.moved[i], cudrv.EventDisableTiming))
		}
		if err != nil {
			return err
		}
		b.ferries <- f
	}
	return nil
}

// cross waits for the ferry's stream even after an error, so that the next user finds its buffers free.
func (b *Backend) cross(work func(f *ferry) error) error {
	f := <-b.ferries
	defer func() { b.ferries <- f }()
	return b.do(func() error { return errors.Join(work(f), b.driver.StreamSynchronize(f.stream)) })
}

func chunks(data []byte) int { return (len(data) + chunkBytes - 1) / chunkBytes }

func chunk(data []byte, i int) []byte { return data[i*chunkBytes : min((i+1)*chunkBytes, len(data))] }

// Write implements backend.Backend.
func (b *Backend) Write(offset int64, data []byte) error {
	return b.cross(func(f *ferry) (err error) {
		for i := 0; i < chunks(data) && err == nil; i++ {
			if i >= len(f.buffers) {
				if err := b.driver.EventSynchronize(f.moved[i%2]); err != nil {
					return err
				}
			}
			count := copy(f.buffers[i%2], chunk(data, i))
			err = errors.Join(
				b.driver.MemcpyHtoDAsync(b.at(offset+int64(i)*chunkBytes), &f.buffers[i%2][0], uint64(count), f.stream),
				b.driver.EventRecord(f.moved[i%2], f.stream),
			)
		}
		return err
	})
}

// Read implements backend.Backend.
func (b *Backend) Read(data []byte, offset int64) error {
	return b.cross(func(f *ferry) (err error) {
		for i := 0; i <= chunks(data) && err == nil; i++ {
			if i < chunks(data) {
				err = errors.Join(
					b.driver.MemcpyDtoHAsync(&f.buffers[i%2][0], b.at(offset+int64(i)*chunkBytes), uint64(len(chunk(data, i))), f.stream),
					b.driver.EventRecord(f.moved[i%2], f.stream),
				)
			}
			if i > 0 && err == nil {
				err = b.driver.EventSynchronize(f.moved[(i-1)%2])
				copy(chunk(data, i-1), f.buffers[(i-1)%2])
			}
		}
		return err
	})
}

// Copy implements backend.Backend.
func (b *Backend) Copy(to, from, bytes int64) error {
	return b.cross(func(f *ferry) error { return b.driver.MemcpyDtoDAsync(b.at(to), b.at(from), uint64(bytes), f.stream) })
}
