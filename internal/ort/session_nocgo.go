//go:build !cgo

package ort

import "errors"

var errNoCgo = errors.New("this build has no ONNX engine, which needs cgo; build it again with a C compiler and CGO_ENABLED=1, and " + howToGet)

type session struct{ inputs, outputs []array }

func openSession(Options, string, []string, []string) (*session, error) { return nil, errNoCgo }

func (*session) run(...array) ([]array, error) { return nil, errNoCgo }

func (*session) close() error { return nil }
