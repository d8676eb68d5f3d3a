//go:build unix

package host

import "golang.org/x/sys/unix"

// allocate maps memory outside the Go heap, where the collector would double its target for it.
func allocate(bytes int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		preferHugePages(memory)
	}
	return memory, err
}

func release(memory []byte) error { return unix.Munmap(memory) }
