package cudrv

import "golang.org/x/sys/windows"

const (
	driverName = "nvcuda.dll"
	ltName     = "cublasLt64_%d.dll"
)

// openLibrary leaves the working folder out of the search, since that may be a stranger's data set.
func openLibrary(name string) (uintptr, error) {
	library, err := windows.LoadLibraryEx(name, 0, windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
	return uintptr(library), err
}

func findSymbol(library uintptr, name string) (uintptr, error) {
	return windows.GetProcAddress(windows.Handle(library), name)
}
