package tensor

import (
	"sync/atomic"
	"unsafe"

	"github.com/sugarme/gotch/libtch"

	"github.com/gridface/gridface/tensor/internal/shim"
)

// Tensor refers to a LibTorch tensor. The zero value stands for an absent one.
type Tensor struct{ handle *handle }

type handle struct {
	c     libtch.Ctensor // nil once freed
	owner *Scope         // nil when kept
}

var live atomic.Int64

// Live counts the tensors that have been made and not freed.
func Live() int { return int(live.Load()) }

func newHandle(c libtch.Ctensor) *handle {
	live.Add(1)
	return &handle{c: c}
}

func (h *handle) free() {
	if h.c != nil {
		libtch.AtFree(h.c)
		h.c = nil
		live.Add(-1)
	}
}

// Defined reports whether t is present.
func (t Tensor) Defined() bool { return t.handle != nil }

// Keep returns a reference to the same tensor that outlives every scope, until Close.
func (t Tensor) Keep(s *Scope) Tensor {
	kept := s.op(func(out *libtch.Ctensor) { *out = libtch.AtShallowClone(t.c()) })
	kept.handle.owner = nil
	return kept
}

// Close frees a kept tensor. Closing twice, or closing an absent tensor, does nothing.
func (t Tensor) Close() {
	if t.handle != nil {
		t.handle.free()
	}
}

func (t Tensor) c() libtch.Ctensor {
	if t.handle == nil {
		Fail("tensor: an operator was given an absent tensor")
	}
	if t.handle.c == nil {
		Fail("tensor: a tensor was used after it was freed")
	}
	return t.handle.c
}

func (t Tensor) optional() libtch.Ctensor {
	if t.handle == nil {
		return nil
	}
	return t.c()
}

func (t Tensor) pointer() shim.Handle { return shim.Handle(t.c()) }

// Shape is the size along each axis.
func (t Tensor) Shape() []int {
	sizes := make([]int64, libtch.AtDim(t.c())+1)
	libtch.AtShape(t.c(), unsafe.Pointer(&sizes[0]))
	check()
	shape := make([]int, len(sizes)-1)
	for i := range shape {
		shape[i] = int(sizes[i])
	}
	return shape
}

// Size is the size along one axis. Negative axes count from the end.
func (t Tensor) Size(axis int) int {
	shape := t.Shape()
	if axis < -len(shape) || axis >= len(shape) {
		Fail("tensor: shape %v has no axis %d", shape, axis)
	}
	return shape[(axis+len(shape))%len(shape)]
}

// DType is the type of the elements.
func (t Tensor) DType() DType { return DType(libtch.AtScalarType(t.c())) }

// SetTrainable says whether Backward gives t a gradient.
func (t Tensor) SetTrainable(s *Scope, trainable bool) {
	s.Release(s.op(func(out *libtch.Ctensor) { libtch.AtgSetRequiresGrad(out, t.c(), flag(trainable)) }))
}

// Backward adds the gradient of the scalar t to every trainable tensor that it depends on.
func (t Tensor) Backward(s *Scope) {
	s.In(s.mode.WithMixed(false), func(*Scope) {
		libtch.AtBackward(t.c(), 0, 0)
		check()
	})
}

// Grad is the gradient that Backward left, or an absent tensor.
func (t Tensor) Grad(s *Scope) Tensor {
	grad := s.unary(libtch.AtgGrad, t)
	if !libtch.AtDefined(grad.c()) {
		return Tensor{}
	}
	return grad
}

// Detach returns the same values, through which no gradient flows.
func (t Tensor) Detach(s *Scope) Tensor { return s.unary(libtch.AtgDetach, t) }

// Clone copies t's values into memory of their own, outside autograd.
func (t Tensor) Clone(s *Scope) Tensor {
	clone := s.unary(libtch.AtgEmptyLike, t)
	clone.Overwrite(s, t)
	return clone
}

// Assign overwrites t's values with source's, outside autograd.
func (t Tensor) Assign(s *Scope, source Tensor) {
	generation.Add(1)
	t.Overwrite(s, source)
}

// Overwrite is Assign for a tensor that is neither a weight nor a statistic, so that nothing was prepared from it.
func (t Tensor) Overwrite(s *Scope, source Tensor) {
	s.In(Inference, func(*Scope) {
		libtch.AtCopy_(t.c(), source.c())
		check()
	})
}

var flag = shim.Flag

// list converts for libtch, which takes the address of the first element even of an empty list.
func list(values ...int) []int64 {
	out := make([]int64, len(values)+1)
	for i, v := range values {
		out[i] = int64(v)
	}
	return out
}
