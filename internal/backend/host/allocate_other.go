//go:build !unix

package host

func allocate(bytes int) ([]byte, error) { return make([]byte, bytes), nil }

func release([]byte) error { return nil }
