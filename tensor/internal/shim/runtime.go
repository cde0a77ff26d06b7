// Package shim reaches the parts of LibTorch that gotch does not wrap.
//
// It is a package of its own so that editing Go code in tensor does not recompile C++.
package shim

// #cgo CXXFLAGS: -std=c++23 -O1 -g0
// #cgo LDFLAGS: -ltorch -ltorch_cpu -lc10 -ldl
// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"errors"
	"unsafe"
)

// Handle is a torch::Tensor*.
type Handle = unsafe.Pointer

// TakeString copies a C string and frees it.
func TakeString(text unsafe.Pointer) string {
	defer C.free(text)
	return C.GoString((*C.char)(text))
}

// Failure takes the message that a C function returned, which is nil if it succeeded.
func Failure(message unsafe.Pointer) error {
	if message == nil {
		return nil
	}
	return errors.New(TakeString(message))
}

func failure(message *C.char) error { return Failure(unsafe.Pointer(message)) }

// Flag is C's form of a truth value.
func Flag(on bool) int32 {
	if on {
		return 1
	}
	return 0
}

func flag(on bool) C.int { return C.int(Flag(on)) }

// Thread identifies the calling OS thread.
func Thread() uintptr { return uintptr(C.gf_thread()) }

// Modes are LibTorch's thread-local switches.
type Modes struct{ Gradients, CPUAutocast, CUDAAutocast, Half bool }

// SwapModes sets the calling thread's modes and returns the previous ones.
func SwapModes(m Modes) Modes {
	old := C.gf_swap_modes(C.gf_modes{flag(m.Gradients), flag(m.CPUAutocast), flag(m.CUDAAutocast), flag(m.Half)})
	return Modes{old.gradients != 0, old.cpu_autocast != 0, old.cuda_autocast != 0, old.half != 0}
}

// Seed seeds the generators of all devices.
func Seed(seed uint64) error { return failure(C.gf_seed(C.uint64_t(seed))) }

// SetThreads sets how many threads one operator may use.
func SetThreads(count int) error { return failure(C.gf_set_threads(C.int(count))) }

// Threads is how many threads one operator may use.
func Threads() int { return int(C.gf_threads()) }

// ComputeAlone makes the calling thread's operators use no other thread.
func ComputeAlone() { C.gf_compute_alone() }

// KeepFreedMemory stops malloc from returning memory to the kernel.
func KeepFreedMemory() { C.gf_keep_freed_memory() }

// Allocated is the bytes that malloc has given out, modulo 2³².
func Allocated() uint32 { return uint32(C.gf_allocated()) }

// Upload copies row-major bytes to a GPU without waiting.
func Upload(bytes []byte, shape []int64, dtype, device int) (out Handle, err error) {
	sizes := (*C.int64_t)(unsafe.SliceData(shape))
	err = failure(C.gf_upload(unsafe.Pointer(unsafe.SliceData(bytes)), sizes, C.int(len(shape)), C.int(dtype), C.int(device), &out))
	return out, err
}

// ExactConvolutions keeps float32 convolutions on GPUs in float32.
func ExactConvolutions() { C.gf_exact_convolutions() }

// TF32Products says whether float32 matrix products on GPUs may use tensor cores, in the whole process.
func TF32Products(allowed bool) { C.gf_tf32_products(flag(allowed)) }

// CUDAMajor is a GPU's major compute capability, or 0 if it is not known.
func CUDAMajor(device int) int { return int(C.gf_cuda_major(C.int(device))) }

// ChannelsLast returns x in NHWC memory order.
func ChannelsLast(x Handle) (out Handle, err error) {
	err = failure(C.gf_channels_last(x, &out))
	return out, err
}

// Split cuts x along an axis into views of the given sizes.
func Split(x Handle, axis int, sizes []int64) ([]Handle, error) {
	parts := make([]Handle, len(sizes))
	return parts, failure(C.gf_split(x, C.int64_t(axis), (*C.int64_t)(&sizes[0]), C.int(len(sizes)), &parts[0]))
}

// SpinBriefly shortens the time for which OpenMP's idle threads hold their cores.
func SpinBriefly() { C.gf_spin_briefly() }
