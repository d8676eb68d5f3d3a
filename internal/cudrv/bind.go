package cudrv

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/sambatch/sambatch/internal/native"
)

var errorType = reflect.TypeFor[error]()

// bind fills each tagged function in the struct that api points to.
func bind(api any, library uintptr, explain func(symbol string, status int32) error) error {
	for field, function := range reflect.ValueOf(api).Elem().Fields() {
		symbol := field.Tag.Get("c")
		if symbol == "" {
			continue
		}
		address, err := native.Symbol(library, symbol)
		if err != nil {
			return fmt.Errorf("NVIDIA's library has no %s; update it", symbol)
		}
		if field.Type.Out(0) != errorType {
			purego.RegisterFunc(function.Addr().Interface(), address)
			continue
		}
		raw := reflect.New(reflect.FuncOf(slices.Collect(field.Type.Ins()), []reflect.Type{reflect.TypeFor[int32]()}, false))
		purego.RegisterFunc(raw.Interface(), address)
		function.Set(reflect.MakeFunc(field.Type, func(arguments []reflect.Value) []reflect.Value {
			var err error
			if status := int32(raw.Elem().Call(arguments)[0].Int()); status != 0 {
				err = fmt.Errorf("%s: %w", symbol, explain(symbol, status))
			}
			return []reflect.Value{reflect.ValueOf(&err).Elem()}
		}))
	}
	return nil
}

func goString(text *byte) string {
	length := 0
	for text != nil && *(*byte)(unsafe.Add(unsafe.Pointer(text), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(text, length))
}
