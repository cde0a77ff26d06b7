// Package fused holds the operators that replace several of LibTorch's on a CPU, and the kernels under them.
package fused

// #cgo CXXFLAGS: -std=c++23 -O2 -g0 -fopenmp
// #cgo LDFLAGS: -fopenmp -ltorch -ltorch_cpu -lc10
// #include "fused.h"
import "C"

import (
	"unsafe"

	"github.com/gridface/gridface/tensor/internal/shim"
)

func failure(message *C.char) error { return shim.Failure(unsafe.Pointer(message)) }

func flag(on bool) C.int { return C.int(shim.Flag(on)) }

// UseLanes picks the kernels for vectors of 4, 8 or 16 floats, or the widest for 0. It is false if the CPU lacks them.
func UseLanes(lanes int) bool { return C.gf_use_lanes(C.int(lanes)) != 0 }

// Branch is a convolution's output with what follows it. The normalisation and the slopes may be nil.
type Branch struct {
	X, Weight, Bias, Mean, Variance, Slopes shim.Handle
	ReLU                                    bool
}

// Normalise normalises and activates each branch, and joins them by channel.
func Normalise(branches []Branch, training bool, momentum, epsilon float64) (out shim.Handle, err error) {
	all := make([]C.gf_branch, len(branches))
	for i, b := range branches {
		all[i] = C.gf_branch{x: b.X, weight: b.Weight, bias: b.Bias, mean: b.Mean, variance: b.Variance, slopes: b.Slopes, relu: flag(b.ReLU)}
	}
	err = failure(C.gf_normalise(&all[0], C.int(len(all)), flag(training), C.double(momentum), C.double(epsilon), &out))
	return out, err
}

// MaxPool pools by a window of at most 3×3.
func MaxPool(x shim.Handle, window, stride, pad int, ceil bool) (out shim.Handle, err error) {
	err = failure(C.gf_max_pool(x, C.int64_t(window), C.int64_t(stride), C.int64_t(pad), flag(ceil), &out))
	return out, err
}

// Conv is the geometry of a convolution.
type Conv struct{ Stride, Pad, Groups int }

func (c Conv) c() C.gf_conv {
	return C.gf_conv{C.int64_t(c.Stride), C.int64_t(c.Pad), C.int64_t(c.Groups)}
}

// SuitsWinograd reports whether Winograd can compute a convolution.
func SuitsWinograd(x, weight shim.Handle, conv Conv) bool {
	return C.gf_suits_winograd(x, weight, conv.c()) != 0
}

// Winograd is a padded 3×3 convolution.
func Winograd(x, weight shim.Handle) (out shim.Handle, err error) {
	err = failure(C.gf_winograd(x, weight, &out))
	return out, err
}

// Warp reads RGB images through a homography for each cell. Only the matrices get a gradient.
func Warp(images, matrices shim.Handle, cells int, origin, leastDivisor float64) (out shim.Handle, err error) {
	err = failure(C.gf_warp(images, matrices, C.int64_t(cells), C.double(origin), C.double(leastDivisor), &out))
	return out, err
}

// Arithmetic is what a fixed convolution multiplies in.
type Arithmetic C.int

// The kinds of arithmetic.
const (
	Float32  Arithmetic = C.GF_FLOAT32
	BFloat16 Arithmetic = C.GF_BF16
	Int8     Arithmetic = C.GF_INT8
)

// FrozenConv is a convolution, a bias and an activation whose weights no longer change.
type FrozenConv struct{ c unsafe.Pointer }

// NewFrozenConv prepares one. The slopes may be nil.
func NewFrozenConv(weight, bias, slopes shim.Handle, relu bool, conv Conv, in Arithmetic) (*FrozenConv, error) {
	var c unsafe.Pointer
	err := failure(C.gf_fixed_new(weight, bias, slopes, flag(relu), conv.c(), C.int(in), &c))
	return &FrozenConv{c}, err
}

// Apply may be called from many threads.
func (f *FrozenConv) Apply(x shim.Handle) (out shim.Handle, err error) {
	err = failure(C.gf_fixed_apply(f.c, x, &out))
	return out, err
}

// Free ends it.
func (f *FrozenConv) Free() { C.gf_fixed_free(f.c) }

// FixScript makes a copy of a module for inference, and counts the convolutions that are fixed ones in it.
func FixScript(script shim.Script, in Arithmetic) (fixed shim.Script, convolutions int, err error) {
	var module unsafe.Pointer
	var count C.int
	err = failure(C.gf_script_fix(script.Module, C.int(in), &module, &count))
	return shim.Script{Module: module}, int(count), err
}
