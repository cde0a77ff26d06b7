// Package gpu holds CUDA graphs, and the operators that replace several of LibTorch's on a GPU.
package gpu

// #cgo CXXFLAGS: -std=c++23 -O1 -g0
// #cgo LDFLAGS: -ltorch -ltorch_cpu -lc10 -ldl
// #include <stdlib.h>
// #include "gpu.h"
import "C"

import (
	_ "embed" // for the kernels' source
	"unsafe"

	"github.com/gridface/gridface/tensor/internal/fused"
	"github.com/gridface/gridface/tensor/internal/shim"
)

//go:embed kernels.h
var kernels string

// LaneWidth must divide the channels of what the kernels are given.
const LaneWidth = 8

func failure(message *C.char) error { return shim.Failure(unsafe.Pointer(message)) }

func flag(on bool) C.int { return C.int(shim.Flag(on)) }

// HasDriver is false in a build without CUDA's headers, which has neither graphs nor kernels.
func HasDriver() bool { return C.gf_gpu_has_driver() != 0 }

// Compile readies the kernels for a GPU.
func Compile(device int) error {
	source := C.CString(kernels)
	defer C.free(unsafe.Pointer(source))
	return failure(C.gf_gpu_compile(C.int(device), source))
}

// Normalise normalises and activates each branch, and joins them by channel.
func Normalise(branches []fused.Branch, training bool, momentum, epsilon float64) (out shim.Handle, err error) {
	all := make([]C.gf_branch, len(branches))
	for i, b := range branches {
		all[i] = C.gf_branch{x: b.X, weight: b.Weight, bias: b.Bias, mean: b.Mean, variance: b.Variance, slopes: b.Slopes, relu: flag(b.ReLU)}
	}
	err = failure(C.gf_gpu_normalise(&all[0], C.int(len(all)), flag(training), C.double(momentum), C.double(epsilon), &out))
	return out, err
}

// MaxPool takes windows of up to 3×3.
func MaxPool(x shim.Handle, window, stride, pad int, ceil bool) (out shim.Handle, err error) {
	err = failure(C.gf_gpu_max_pool(x, C.int64_t(window), C.int64_t(stride), C.int64_t(pad), flag(ceil), &out))
	return out, err
}

// HasRoom reports whether a GPU could set aside, for a graph, as much memory again as this process uses.
func HasRoom(device int) (bool, error) {
	var hasRoom C.int
	err := failure(C.gf_gpu_has_room(C.int(device), &hasRoom))
	return hasRoom != 0, err
}

// Graph is recorded work, until Free.
type Graph struct{ c unsafe.Pointer }

// BeginGraph records what this thread queues from now on. Earlier is a graph that is always replayed before it, or the zero Graph.
func BeginGraph(device int, earlier Graph) (Graph, error) {
	var c unsafe.Pointer
	err := failure(C.gf_graph_begin(C.int(device), earlier.c, &c))
	return Graph{c}, err
}

// End stops recording, and does the work once.
func (g Graph) End() error { return failure(C.gf_graph_end(g.c)) }

// Replay does the work again, on the same memory.
func (g Graph) Replay() error { return failure(C.gf_graph_replay(g.c)) }

// Free also abandons a recording.
func (g Graph) Free() { C.gf_graph_free(g.c) }
