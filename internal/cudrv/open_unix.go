//go:build !windows

package cudrv

import "github.com/ebitengine/purego"

const (
	driverName = "libcuda.so.1"
	ltName     = "libcublasLt.so.%d"
)

func openLibrary(name string) (uintptr, error) {
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

var findSymbol = purego.Dlsym
