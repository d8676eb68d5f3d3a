package cudrv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"github.com/sambatch/sambatch/internal/native"
)

// Lt is the part of cuBLASLt that we use.
type Lt struct {
	// Path is the name under which the library loaded.
	Path string

	GetVersion    func() uint64              `c:"cublasLtGetVersion"`
	GetStatusName func(status int32) string  `c:"cublasLtGetStatusName"`
	Create        func(handle *Handle) error `c:"cublasLtCreate"`
	Destroy       func(handle Handle) error  `c:"cublasLtDestroy"`

	DescCreate        func(desc *Handle, computeType, scaleType int32) error                       `c:"cublasLtMatmulDescCreate"`
	DescSet           func(desc Handle, attribute int32, value unsafe.Pointer, bytes uint64) error `c:"cublasLtMatmulDescSetAttribute"`
	DescDestroy       func(desc Handle) error                                                      `c:"cublasLtMatmulDescDestroy"`
	LayoutCreate      func(layout *Handle, valueType int32, rows, cols uint64, lead int64) error   `c:"cublasLtMatrixLayoutCreate"`
	LayoutDestroy     func(layout Handle) error                                                    `c:"cublasLtMatrixLayoutDestroy"`
	PreferenceCreate  func(pref *Handle) error                                                     `c:"cublasLtMatmulPreferenceCreate"`
	PreferenceSet     func(pref Handle, attribute int32, value unsafe.Pointer, bytes uint64) error `c:"cublasLtMatmulPreferenceSetAttribute"`
	PreferenceDestroy func(pref Handle) error                                                      `c:"cublasLtMatmulPreferenceDestroy"`

	GetHeuristic func(handle, desc, a, b, c, d, pref Handle, room int32, results *Heuristic, count *int32) error `c:"cublasLtMatmulAlgoGetHeuristic"`

	Matmul func(handle, desc Handle, alpha *float32, a Address, aLayout Handle, b Address, bLayout Handle,
		beta *float32, c Address, cLayout Handle, d Address, dLayout Handle,
		algorithm *Algorithm, workspace Address, workspaceBytes uint64, stream Handle) error `c:"cublasLtMatmul"`
}

// Algorithm is cublasLtMatmulAlgo_t.
type Algorithm [8]uint64

// Heuristic is cublasLtMatmulHeuristicResult_t.
type Heuristic struct {
	Algorithm      Algorithm
	WorkspaceBytes uint64
	Status         int32
	Waves          float32
	_              [4]int32
}

// Set passes an attribute's value, with its size, to DescSet or PreferenceSet.
func Set[T int32 | uint64 | Address](set func(Handle, int32, unsafe.Pointer, uint64) error, object Handle, attribute int32, value T) error {
	return set(object, attribute, unsafe.Pointer(&value), uint64(unsafe.Sizeof(value)))
}

// LtVariable names the environment variable that holds cuBLASLt's path, or "off".
const LtVariable = "SAMBATCH_CUBLASLT"

var (
	// ErrNoLt means that cuBLASLt is absent or switched off, which is no failure.
	ErrNoLt = errors.New("not in use")
	// ErrNotSupported marks a product that cuBLASLt has no algorithm for.
	ErrNotSupported = errors.New("not supported")
)

func loadLt(driverVersion int) (*Lt, error) {
	switch path := os.Getenv(LtVariable); path {
	case "off":
		return nil, fmt.Errorf("%w: %s is off", ErrNoLt, LtVariable)
	case "":
	default:
		library, err := native.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; give the library's path, or off", LtVariable, err)
		}
		return bindLt(library, path)
	}
	ltName := "libcublasLt.so.%d"
	if runtime.GOOS == "windows" {
		ltName = "cublasLt64_%d.dll"
	}
	for major := min(driverVersion/1000, 13); major >= 12; major-- {
		for _, path := range ltPlaces(fmt.Sprintf(ltName, major)) {
			if library, err := native.Open(path); err == nil {
				return bindLt(library, path)
			}
		}
	}
	return nil, fmt.Errorf("%w: it was not found; %s can give its path", ErrNoLt, LtVariable)
}

// ltPlaces lists the system's own search, the toolkit, and PyTorch's wheels in an active Python environment.
func ltPlaces(name string) []string {
	places := []string{name, filepath.Join("/usr/local/cuda/lib64", name)}
	for _, variable := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		for _, folder := range []string{"lib", "lib/python*/site-packages/nvidia/*/lib", "Lib/site-packages/torch/lib"} {
			if root := os.Getenv(variable); root != "" {
				found, _ := filepath.Glob(filepath.Join(root, folder, name)) // a root that is no pattern finds nothing
				places = append(places, found...)
			}
		}
	}
	return places
}

func bindLt(library uintptr, path string) (*Lt, error) {
	lt := &Lt{Path: path}
	return lt, bind(lt, library, func(_ string, status int32) error {
		if status == statusNotSupported {
			return ErrNotSupported
		}
		return errors.New(lt.GetStatusName(status))
	})
}
