//go:build !windows

package native

import "github.com/ebitengine/purego"

func open(name string) (uintptr, error) {
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

// Symbol returns the address of a library's function.
func Symbol(library uintptr, name string) (uintptr, error) { return purego.Dlsym(library, name) }
