package onnxnet

import (
	"slices"

	"github.com/gridface/gridface/tensor"
)

// A graph is run as if on one face, and the batch is an axis that it never sees. So a graph that has fixed its batch
// size anywhere runs on any batch, every shape in it is a constant, and a trace of it leaves the batch free.

// form says where a value's tensor has the batch.
type form int

const (
	fixed   form = iota // nowhere: it does not depend on the faces
	merged              // in place of the value's first axis, which has size 1
	stacked             // in an axis before the value's own
)

// value is an edge of the graph.
type value struct {
	tensor tensor.Tensor
	form   form
	host   *tensor.Array // of a constant, so that reading it needs no device
}

// shape is as the graph knows it.
func (v value) shape() []int {
	shape := v.tensor.Shape()[v.shift():]
	if v.form == merged {
		shape[0] = 1
	}
	return shape
}

func (v value) rank() int { return len(v.tensor.Shape()) - v.shift() }

// shift is what an axis of the graph must be raised by to name that of the tensor.
func (v value) shift() int {
	if v.form == stacked {
		return 1
	}
	return 0
}

// axis resolves one that counts from the end.
func (v value) axis(axis int) int {
	rank := v.rank()
	if axis < -rank || axis >= rank {
		tensor.Fail("shape %v has no axis %d", v.shape(), axis)
	}
	return (axis + rank) % rank
}

// apart takes the batch out of the way of work along some axes.
func (v value) apart(s *tensor.Scope, axes ...int) value {
	if v.form == merged && slices.Contains(axes, 0) {
		return value{tensor: v.tensor.Unsqueeze(s, 1), form: stacked}
	}
	return v
}

// became is the result of work on v's tensor that has left the batch where it was.
func (v value) became(s *tensor.Scope, t tensor.Tensor) value {
	if shape := t.Shape(); v.form == stacked && len(shape) > 1 && shape[1] == 1 {
		return value{tensor: t.Squeeze(s, 1), form: merged}
	}
	return value{tensor: t, form: v.form}
}

// reshaped takes a shape without wildcards.
func (v value) reshaped(s *tensor.Scope, shape []int) value {
	switch {
	case tensor.Elements(shape) != tensor.Elements(v.shape()):
		tensor.Fail("shape %v cannot become %v; if the file has a fixed batch size, export it with a size of 1, or a free one", v.shape(), shape)
	case v.form == fixed:
		return value{tensor: v.tensor.Reshape(s, shape...)}
	case len(shape) > 0 && shape[0] == 1:
		return value{tensor: v.tensor.Reshape(s, slices.Concat([]int{-1}, shape[1:])...), form: merged}
	}
	return value{tensor: v.tensor.Reshape(s, slices.Concat([]int{-1}, shape)...), form: stacked}
}

// byRows applies a layer that treats the first axis as its batch.
func (v value) byRows(s *tensor.Scope, layer func(tensor.Tensor) tensor.Tensor) value {
	if v.form != stacked {
		return v.became(s, layer(v.tensor))
	}
	rows := layer(v.tensor.Flatten(s, 0, 1))
	return v.became(s, rows.Reshape(s, slices.Concat([]int{-1, v.shape()[0]}, rows.Shape()[1:])...))
}

// aligned readies operands for LibTorch's broadcasting, and gives a value of the result's form.
// The last axes are those that a matrix product works along.
func aligned(s *tensor.Scope, lastAxes int, operands ...value) (tensors []tensor.Tensor, result value) {
	rank := 0
	for _, operand := range operands {
		rank = max(rank, operand.rank())
	}
	for _, operand := range operands {
		switch {
		case operand.form == fixed:
		case operand.form == merged && operand.rank() == rank && rank > lastAxes:
			result.form = max(result.form, merged)
		default:
			result.form = stacked
		}
	}
	isWide := func(v value) bool { return v.form == fixed && v.rank() == rank && v.shape()[0] != 1 }
	if result.form == merged && slices.ContainsFunc(operands, isWide) {
		result.form = stacked
	}
	for _, operand := range operands {
		t := operand.tensor
		for result.form == stacked && operand.form != fixed && len(t.Shape()) <= rank {
			t = t.Unsqueeze(s, 1)
		}
		tensors = append(tensors, t)
	}
	return tensors, result
}

// combined applies an operator element by element.
func combined(s *tensor.Scope, operator func(tensor.Tensor, *tensor.Scope, tensor.Tensor) tensor.Tensor, a, b value) value {
	tensors, result := aligned(s, 0, a, b)
	return result.became(s, operator(tensors[0], s, tensors[1]))
}

func ones(count int) []int { return slices.Repeat([]int{1}, count) }
