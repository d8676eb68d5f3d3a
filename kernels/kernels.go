// Package kernels holds the GPU kernels: CUDA C++, one file an operation, and the PTX that is generated
// from it. The driver compiles that PTX for whatever GPU it finds.
package kernels

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
)

//go:generate bash generate.sh

// The modules. Each also has the float32 kernels.
var (
	//go:embed ptx/sm75_fp16.ptx
	turing string
	//go:embed ptx/sm80_fp16.ptx
	float16 string
	//go:embed ptx/sm80_bf16.ptx
	bfloat16 string
)

// PTX returns the module for a compute capability, such as 86, or "" if there is none.
func PTX(capability int, withBFloat16 bool) string {
	switch {
	case capability >= 80 && withBFloat16:
		return bfloat16
	case capability >= 80:
		return float16
	case capability >= 75 && !withBFloat16:
		return turing
	}
	return ""
}

// Hash is the SHA-256 of all modules end to end, in order of file name.
func Hash() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(turing+bfloat16+float16))) }
