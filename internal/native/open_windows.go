package native

import "golang.org/x/sys/windows"

// open leaves the working folder out of the search, since that may be a stranger's data set.
func open(name string) (uintptr, error) {
	library, err := windows.LoadLibraryEx(name, 0, windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
	return uintptr(library), err
}

// Symbol returns the address of a library's function.
func Symbol(library uintptr, name string) (uintptr, error) {
	return windows.GetProcAddress(windows.Handle(library), name)
}
