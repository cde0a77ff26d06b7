package tensor

import (
	"github.com/sugarme/gotch/libtch"

	"github.com/gridface/gridface/tensor/internal/shim"
)

// Conv is the geometry of a square convolution.
type Conv = shim.Conv

// Window is the geometry of a square pooling.
type Window struct {
	Size, Stride, Pad int
	Ceil              bool // keep a last, partial window
}

func twice(v int) []int64 { return list(v, v) }

// Conv2d convolves [N, C, H, W]. The bias may be absent.
func (t Tensor) Conv2d(s *Scope, weight, bias Tensor, c Conv) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgConv2d(out, t.c(), weight.c(), bias.optional(), twice(c.Stride), 2, twice(c.Pad), 2, twice(1), 2, int64(c.Groups))
	})
}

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

// Norm holds the tensors of a batch normalisation.
type Norm struct{ Weight, Bias, Mean, Variance Tensor }

// NormEpsilon is added to the variance in batch normalisation.
const NormEpsilon = 1e-5

// BatchNorm normalises axis 1. In training it uses the batch's statistics and updates the running ones.
func (t Tensor) BatchNorm(s *Scope, n Norm) Tensor {
	const momentum, cudnn = 0.1, 1
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgBatchNorm(out, t.c(), n.Weight.c(), n.Bias.c(), n.Mean.c(), n.Variance.c(),
			flag(s.mode.Training), momentum, NormEpsilon, cudnn)
	})
}

// PReLU scales negative values by one slope per channel.
func (t Tensor) PReLU(s *Scope, slopes Tensor) Tensor { return s.binary(libtch.AtgPrelu, t, slopes) }

// Dropout zeroes a share of the values in training.
func (t Tensor) Dropout(s *Scope, share float64) Tensor {
	if !s.mode.Training || share == 0 {
		return t
	}
	return s.op(func(out *libtch.Ctensor) { libtch.AtgDropout(out, t.c(), share, 1) })
}

// MaxPool pools [N, C, H, W].
func (t Tensor) MaxPool(s *Scope, w Window) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgMaxPool2d(out, t.c(), twice(w.Size), 2, twice(w.Stride), 2, twice(w.Pad), 2, twice(1), 2, flag(w.Ceil))
	})
}

// Doubled repeats each pixel of [N, C, H, W] two by two.
func (t Tensor) Doubled(s *Scope) Tensor {
	size := list(2*t.Size(2), 2*t.Size(3))
	return s.op(func(out *libtch.Ctensor) { libtch.AtgUpsampleNearest2d(out, t.c(), size, 2, 0, 1, 0, 1) })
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

// FixedConv is a convolution whose weights no longer change, prepared for the scope's device and precision.
type FixedConv struct {
	weight, bias Tensor
	geometry     Conv
	packed       bool // for oneDNN, which has no bf16 on CPUs without instructions for it
}

// NewFixedConv prepares a convolution for inputs like example. It outlives the scope, until Close.
func NewFixedConv(s *Scope, weight, bias, example Tensor, c Conv) *FixedConv {
	weight, bias = weight.To(s, s.computeType()), bias.To(s, s.computeType())
	packed := s.device == CPU && (!s.mode.Mixed || CPU.GainsFromBF16())
	if packed {
		weight = s.shimOp(func() (shim.Handle, error) { return shim.PackConv(weight.pointer(), example.pointer(), c) })
	}
	return &FixedConv{weight.Keep(s), bias.Keep(s), c, packed}
}

// Apply convolves x, and then applies ReLU if asked.
func (f *FixedConv) Apply(s *Scope, x Tensor, relu bool) Tensor {
	return s.Nested(func(s *Scope) Tensor {
		x := x.To(s, s.computeType())
		if f.packed {
			return s.shimOp(func() (shim.Handle, error) {
				return shim.PackedConv(x.pointer(), f.weight.pointer(), f.bias.pointer(), f.geometry, relu)
			})
		}
		y := x.Conv2d(s, f.weight, f.bias, f.geometry)
		if relu {
			return y.ReLUInPlace(s)
		}
		return y
	})
}

// Close frees the weights. It accepts nil.
func (f *FixedConv) Close() {
	if f != nil {
		f.weight.Close()
		f.bias.Close()
	}
}

func (s *Scope) computeType() DType {
	if s.mode.Mixed {
		return BFloat16
	}
	return Float32
}
