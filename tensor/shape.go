package tensor

import (
	"math"

	"github.com/sugarme/gotch/libtch"

	"github.com/gridface/gridface/tensor/internal/shim"
)

// Reshape keeps the row-major order. One size may be -1, which is how traced code leaves the batch size free.
func (t Tensor) Reshape(s *Scope, shape ...int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgReshape(out, t.c(), list(shape...), len(shape)) })
}

// ReshapeAs gives t the shape of other, which may vary between runs of a trace.
func (t Tensor) ReshapeAs(s *Scope, other Tensor) Tensor {
	return s.binary(libtch.AtgReshapeAs, t, other)
}

// Flatten merges the axes from first to last into one.
func (t Tensor) Flatten(s *Scope, first, last int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgFlatten(out, t.c(), int64(first), int64(last)) })
}

// Unsqueeze inserts an axis of size 1.
func (t Tensor) Unsqueeze(s *Scope, axis int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgUnsqueeze(out, t.c(), int64(axis)) })
}

// Squeeze drops an axis of size 1.
func (t Tensor) Squeeze(s *Scope, axis int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgSqueezeDim(out, t.c(), int64(axis)) })
}

// Pad adds zeros before and after the last axis, then the one before it, and so on.
func (t Tensor) Pad(s *Scope, widths ...int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgConstantPadNd(out, t.c(), list(widths...), len(widths)) })
}

// Expand repeats axes of size 1 without copying. A size of -1 leaves an axis as it is.
func (t Tensor) Expand(s *Scope, shape ...int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgExpand(out, t.c(), list(shape...), len(shape), 0) })
}

// Permute reorders the axes.
func (t Tensor) Permute(s *Scope, axes ...int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgPermute(out, t.c(), list(axes...), len(axes)) })
}

// T swaps the last two axes.
func (t Tensor) T(s *Scope) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgTranspose(out, t.c(), -2, -1) })
}

// Flip reverses an axis.
func (t Tensor) Flip(s *Scope, axis int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgFlip(out, t.c(), list(axis), 1) })
}

// Select takes one position along an axis, which goes.
func (t Tensor) Select(s *Scope, axis, position int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgSelect(out, t.c(), int64(axis), int64(position)) })
}

// Slice takes positions [start, end) along an axis.
func (t Tensor) Slice(s *Scope, axis, start, end int) Tensor { return t.slice(s, axis, start, end, 1) }

// Every takes positions 0, step, 2·step … along an axis.
func (t Tensor) Every(s *Scope, axis, step int) Tensor { return t.slice(s, axis, 0, math.MaxInt, step) }

func (t Tensor) slice(s *Scope, axis, start, end, step int) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgSlice(out, t.c(), int64(axis), int64(start), 0, int64(end), 0, int64(step))
	})
}

// Windows lists every run of size positions along an axis, in a new last axis.
func (t Tensor) Windows(s *Scope, axis, size int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgUnfold(out, t.c(), int64(axis), int64(size), 1) })
}

// Take picks the positions in the vector index along an axis.
func (t Tensor) Take(s *Scope, axis int, index Tensor) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgIndexSelect(out, t.c(), int64(axis), index.c()) })
}

// Gather picks, for each element of index, the position along an axis that it names.
func (t Tensor) Gather(s *Scope, axis int, index Tensor) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgGather(out, t.c(), int64(axis), index.c(), 0) })
}

// Scatter is t with values written where Gather would read.
func (t Tensor) Scatter(s *Scope, axis int, index, values Tensor) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgScatter(out, t.c(), int64(axis), index.c(), values.c()) })
}

// Split cuts an axis into views of the given sizes.
func (t Tensor) Split(s *Scope, axis int, sizes []int) (parts []Tensor) {
	s.enter()
	handles, err := shim.Split(t.pointer(), axis, list(sizes...)[:len(sizes)])
	must(err)
	for _, part := range handles {
		parts = append(parts, s.own(libtch.Ctensor(part)))
	}
	return parts
}

// Concat joins tensors along an axis.
func Concat(s *Scope, axis int, parts ...Tensor) Tensor {
	handles := make([]libtch.Ctensor, len(parts)+1)
	for i, part := range parts {
		handles[i] = part.c()
	}
	return s.op(func(out *libtch.Ctensor) { libtch.AtgCat(out, handles, len(parts), int64(axis)) })
}

// RowMajor lays the elements out in the order of their indices.
func (t Tensor) RowMajor(s *Scope) Tensor { return s.unary(libtch.AtgContiguous, t) }

// ChannelsLast lays [N, C, H, W] out with channels innermost, which convolutions run fastest on.
func (t Tensor) ChannelsLast(s *Scope) Tensor {
	return s.shimOp(func() (shim.Handle, error) { return shim.ChannelsLast(t.pointer()) })
}
