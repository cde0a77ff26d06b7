package shim

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"runtime/cgo"
	"slices"
	"unsafe"
)

// Script is a torch::jit::Module.
type Script struct{ Module unsafe.Pointer }

// LoadScript opens a TorchScript archive on a device (-1 is the CPU).
func LoadScript(archive []byte, device int) (Script, error) {
	var c unsafe.Pointer
	bytes := (*C.char)(unsafe.Pointer(unsafe.SliceData(archive)))
	err := failure(C.gf_script_load(bytes, C.size_t(len(archive)), C.int(device), &c))
	return Script{c}, err
}

// NewScript makes an empty module to trace into.
func NewScript() (Script, error) {
	var c unsafe.Pointer
	err := failure(C.gf_script_new(&c))
	return Script{c}, err
}

// Free ends the module.
func (s Script) Free() { C.gf_script_free(s.Module) }

// Tensor returns the parameter or buffer at an index, or a nil handle past the last.
func (s Script) Tensor(buffers bool, index int) (name string, out Handle, err error) {
	var text *C.char
	err = failure(C.gf_script_tensor(s.Module, flag(buffers), C.size_t(index), &text, &out))
	return TakeString(unsafe.Pointer(text)), out, err
}

// Forward runs the module on one tensor.
func (s Script) Forward(x Handle, training bool) (out Handle, err error) {
	err = failure(C.gf_script_forward(s.Module, x, flag(training), &out))
	return out, err
}

// AddTensor registers a parameter or buffer under a dotted name.
func (s Script) AddTensor(name string, tensor Handle, buffer bool) error {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	return failure(C.gf_script_add_tensor(s.Module, text, tensor, flag(buffer)))
}

// AddScript registers a submodule under a dotted name.
func (s Script) AddScript(name string, child Script) error {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	return failure(C.gf_script_add_script(s.Module, text, child.Module))
}

// Trace records what forward does as the module's forward method.
// forward owns its input and its result, must not panic, and returns nil if it fails.
func (s Script) Trace(example Handle, forward func(Handle) Handle) error {
	callback := cgo.NewHandle(forward)
	defer callback.Delete()
	return failure(C.gf_script_trace(s.Module, example, C.uintptr_t(callback)))
}

//export gfForward
func gfForward(callback C.uintptr_t, input unsafe.Pointer) unsafe.Pointer {
	return cgo.Handle(callback).Value().(func(Handle) Handle)(input)
}

// Save returns the module as an archive that holds one extra text file.
func (s Script) Save(extraName, extra string) ([]byte, error) {
	name, text := C.CString(extraName), C.CString(extra)
	defer C.free(unsafe.Pointer(name))
	defer C.free(unsafe.Pointer(text))
	var bytes *C.char
	var size C.size_t
	err := failure(C.gf_script_save(s.Module, name, text, &bytes, &size))
	defer C.free(unsafe.Pointer(bytes))
	return slices.Clone(unsafe.Slice((*byte)(unsafe.Pointer(bytes)), size)), err
}

// Graph lists the frozen module's operators as JSON, with new handles to its constant tensors.
func (s Script) Graph(example Handle) (json string, constants []Handle, err error) {
	var text *C.char
	var handles *unsafe.Pointer
	var count C.size_t
	err = failure(C.gf_script_graph(s.Module, example, &text, &handles, &count))
	defer C.free(unsafe.Pointer(handles))
	return TakeString(unsafe.Pointer(text)), slices.Clone(unsafe.Slice(handles, count)), err
}
