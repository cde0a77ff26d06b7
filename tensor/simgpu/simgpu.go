// Package simgpu gives tests two CUDA devices that live in host memory.
//
// Code takes its GPU branches, with CUDA's autocast rules, our kernels and graphs, and mixing devices is an error.
// It shows nothing of speed, memory, cuDNN, NCCL or races, and all devices share the CPU's random generator.
package simgpu

// #cgo CXXFLAGS: -std=c++23 -O2 -g0
// #cgo LDFLAGS: -ltorch -ltorch_cpu -lc10
// #include "simgpu.h"
import "C"

import (
	"unsafe"

	_ "github.com/gridface/gridface/tensor/internal/gpu" // whose headers it compiles, so that it is rebuilt with them
	"github.com/gridface/gridface/tensor/internal/shim"
)

// Install must be called once, before anything asks LibTorch for its GPUs.
func Install() error { return shim.Failure(unsafe.Pointer(C.gf_simgpu_install())) }

// Counts are what the host asked of the devices. A launch is one of LibTorch's operators, one of our kernels, or a graph.
type Counts struct{ Launches, Waits, Replays int }

// Count measures work.
func Count(work func()) Counts {
	before := C.gf_simgpu_counts()
	work()
	after := C.gf_simgpu_counts()
	return Counts{int(after.launches - before.launches), int(after.waits - before.waits), int(after.replays - before.replays)}
}
