package tensor

import "github.com/sugarme/gotch/libtch"

func twice(v int) []int64 { return list(v, v) }

// Deconv2d is the transposed convolution, with its output padded so that the size grows by exactly the stride.
func (t Tensor) Deconv2d(s *Scope, weight, bias Tensor, c Conv) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgConvTranspose2d(out, t.c(), weight.c(), bias.optional(),
			twice(c.Stride), 2, twice(c.Pad), 2, twice(c.Stride-1), 2, int64(c.Groups), twice(1), 2)
	})
}

// Linear is t·weightᵀ + bias. The bias may be absent.
func (t Tensor) Linear(s *Scope, weight, bias Tensor) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgLinear(out, t.c(), weight.c(), bias.optional()) })
}

// LayerNorm standardises the last axes, which have a shape. The weight and the bias may be absent.
func (t Tensor) LayerNorm(s *Scope, shape []int, weight, bias Tensor, epsilon float64) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgLayerNorm(out, t.c(), list(shape...), len(shape), weight.optional(), bias.optional(), epsilon, 1)
	})
}

// Softmax makes shares that add up to 1 along an axis.
func (t Tensor) Softmax(s *Scope, axis int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgSoftmax(out, t.c(), int64(axis), int32(t.DType())) })
}

// Dropout zeroes a share of the values in training.
func (t Tensor) Dropout(s *Scope, share float64) Tensor {
	if !s.mode.Training || share == 0 {
		return t
	}
	return s.op(func(out *libtch.Ctensor) { libtch.AtgDropout(out, t.c(), share, 1) })
}

// Shrunk averages blocks of factor×factor pixels of [N, C, H, W], and drops what is left over.
func (t Tensor) Shrunk(s *Scope, factor int) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgAvgPool2d(out, t.c(), twice(factor), 2, twice(factor), 2, twice(0), 2, 0, 1, 0, 1)
	})
}

// Doubled repeats each pixel of [N, C, H, W] two by two.
func (t Tensor) Doubled(s *Scope) Tensor {
	if s.tracing { // the operator would fix the size
		return t.Unsqueeze(s, 3).Unsqueeze(s, 5).Expand(s, -1, -1, -1, 2, -1, 2).Flatten(s, 4, 5).Flatten(s, 2, 3)
	}
	return t.ResizedNearest(s, 2*t.Size(2), 2*t.Size(3))
}

// ResizedNearest gives each pixel of [N, C, height, width] the one at or before its place in t.
func (t Tensor) ResizedNearest(s *Scope, height, width int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgUpsampleNearest2d(out, t.c(), list(height, width), 2, 0, 1, 0, 1) })
}

// ResizedLinearly is PyTorch's bilinear interpolation of [N, C, H, W].
func (t Tensor) ResizedLinearly(s *Scope, height, width int, alignsCorners bool) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgUpsampleBilinear2d(out, t.c(), list(height, width), 2, flag(alignsCorners), 0, 1, 0, 1)
	})
}

// Sample reads images t bilinearly at grid [N, H, W, 2], whose (x, y) run from -1 to 1 between the image's edges.
// Points outside repeat the border.
func (t Tensor) Sample(s *Scope, grid Tensor) Tensor {
	const bilinear, border = 0, 1
	if s.mode.Gradients { // LibTorch's backward pass writes out of bounds at a NaN point
		grid = s.op(func(out *libtch.Ctensor) { libtch.AtgNanToNum(out, grid.c(), 0, 0, 1, 0, -1, 0) })
	}
	return s.op(func(out *libtch.Ctensor) { libtch.AtgGridSampler(out, t.c(), grid.c(), bilinear, border, 0) })
}
