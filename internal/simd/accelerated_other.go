//go:build !amd64 || purego

package simd

func accelerated() []kernels { return nil }
