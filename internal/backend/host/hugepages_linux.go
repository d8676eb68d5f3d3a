package host

import "golang.org/x/sys/unix"

// Huge pages only save TLB misses, so a kernel without them is no error.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
