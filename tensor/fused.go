package tensor

import (
	"github.com/sugarme/gotch/libtch"

	"github.com/gridface/gridface/tensor/internal/fused"
	"github.com/gridface/gridface/tensor/internal/gpu"
	"github.com/gridface/gridface/tensor/internal/shim"
)

// Operators with a fused form. Traces get LibTorch's plain operators, which tests compare them with.

// Plainly is Nested without fused operators.
func (s *Scope) Plainly(body func(*Scope) Tensor) Tensor {
	return s.Nested(func(s *Scope) Tensor {
		s.plain = true
		return body(s)
	})
}

// Fuses reports whether the scope may use fused operators.
func (s *Scope) Fuses() bool {
	return !s.tracing && !s.plain && (s.device == CPU || !s.mode.Half && s.device.hasKernels())
}

func (s *Scope) fusesOnCPU() bool { return s.device == CPU && s.Fuses() }

// IsFrozen reports whether weights may be prepared for inference, as nothing learns and nothing is traced.
func (s *Scope) IsFrozen() bool {
	return !s.mode.Training && !s.mode.Gradients && !s.tracing && !s.plain
}

func (s *Scope) fusesChannels(images Tensor) bool {
	if !s.Fuses() {
		return false
	}
	shape, dtype, lanes := images.Shape(), images.DType(), 4
	if s.device != CPU {
		lanes = gpu.LaneWidth
	}
	return len(shape) == 4 && shape[1]%lanes == 0 && Elements(shape) > 0 && (dtype == Float32 || dtype == BFloat16)
}

// Conv is the geometry of a square convolution.
type Conv = fused.Conv

// Conv2d convolves [N, C, H, W]. The bias may be absent.
func (t Tensor) Conv2d(s *Scope, weight, bias Tensor, c Conv) Tensor {
	weight, c = widenGroups(s, weight, c)
	if s.fusesOnCPU() && !s.mode.Mixed && !bias.Defined() && fused.SuitsWinograd(t.pointer(), weight.pointer(), c) {
		return s.shimOp(func() (shim.Handle, error) { return fused.Winograd(t.pointer(), weight.pointer()) })
	}
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgConv2d(out, t.c(), weight.c(), bias.optional(), twice(c.Stride), 2, twice(c.Pad), 2, twice(1), 2, int64(c.Groups))
	})
}

// widenGroups joins groups of a few channels into block-diagonal ones of 16. oneDNN fills a vector from one group,
// so the zeros cost less than they save.
func widenGroups(s *Scope, weight Tensor, c Conv) (Tensor, Conv) {
	const wide = 16
	if c.Groups == 1 || !s.fusesOnCPU() {
		return weight, c
	}
	out, narrow := weight.Size(0), weight.Size(1)
	if narrow == 1 || narrow >= wide || wide%narrow != 0 || out != narrow*c.Groups || out%wide != 0 {
		return weight, c
	}
	joined, own := wide/narrow, make([]float32, out*wide/narrow)
	for i := range out {
		own[i*joined+i%wide/narrow] = 1
	}
	c.Groups /= joined
	return s.Nested(func(s *Scope) Tensor {
		return weight.Unsqueeze(s, 1).Mul(s, s.Floats(own, out, joined, 1, 1, 1)).Flatten(s, 1, 2).ChannelsLast(s)
	}), c
}

// Window is the geometry of a square pooling.
type Window struct {
	Size, Stride, Pad int
	Ceil              bool // keep a last, partial window
}

// MaxPool pools [N, C, H, W].
func (t Tensor) MaxPool(s *Scope, w Window) Tensor {
	if w.Size <= 3 && s.fusesChannels(t) {
		pool := fused.MaxPool
		if s.device != CPU {
			pool = gpu.MaxPool
		}
		return s.shimOp(func() (shim.Handle, error) { return pool(t.pointer(), w.Size, w.Stride, w.Pad, w.Ceil) })
	}
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgMaxPool2d(out, t.c(), twice(w.Size), 2, twice(w.Stride), 2, twice(w.Pad), 2, twice(1), 2, flag(w.Ceil))
	})
}

// Norm holds the tensors of a batch normalisation.
type Norm struct{ Weight, Bias, Mean, Variance Tensor }

// NormEpsilon is added to the variance in batch normalisation.
const NormEpsilon = 1e-5

// AverageStatistics says that the running statistics hold only so many batches. Until there are ten, the scope then
// keeps their plain mean, and not what is left of the arbitrary first values.
func (s *Scope) AverageStatistics(batches int) { s.earlyMomentum = 1 / float64(batches+1) }

func (s *Scope) normMomentum() float64 { return max(0.1, s.earlyMomentum) }

// Activation is ReLU, or PReLU with one slope or one for each channel. The zero value is none.
type Activation struct {
	ReLU   bool
	Slopes Tensor
}

// apply may overwrite x.
func (a Activation) apply(s *Scope, x Tensor) Tensor {
	switch {
	case a.ReLU:
		return s.unary(libtch.AtgRelu_, x)
	case a.Slopes.Defined():
		return s.binary(libtch.AtgPrelu, x, a.Slopes.To(s, x.DType()))
	}
	return x
}

// Branch is a tensor, with the batch normalisation of its axis 1 and the activation that are still to come.
type Branch struct {
	X Tensor
	Norm
	Activation
}

// Normalise finishes the branches and joins them along axis 1.
// In training it uses the batch's statistics and updates the running ones.
func Normalise(s *Scope, branches ...Branch) Tensor {
	var all []fused.Branch
	for _, b := range branches {
		if s.fusesChannels(b.X) {
			all = append(all, fused.Branch{
				X: b.X.pointer(), Weight: b.Weight.pointer(), Bias: b.Bias.pointer(), Mean: b.Mean.pointer(), Variance: b.Variance.pointer(),
				Slopes: shim.Handle(b.Slopes.optional()), ReLU: b.ReLU,
			})
		}
	}
	if len(all) == len(branches) {
		return s.normaliseFused(all...)
	}
	return s.Nested(func(s *Scope) Tensor {
		const cudnn = 1
		parts := make([]Tensor, len(branches))
		for i, b := range branches {
			parts[i] = b.apply(s, s.op(func(out *libtch.Ctensor) {
				libtch.AtgBatchNorm(out, b.X.c(), b.Weight.c(), b.Bias.c(), b.Mean.c(), b.Variance.c(), flag(s.mode.Training), s.normMomentum(), NormEpsilon, cudnn)
			}))
		}
		if len(parts) == 1 {
			return parts[0]
		}
		return Concat(s, 1, parts...)
	})
}

func (s *Scope) normaliseFused(branches ...fused.Branch) Tensor {
	normalise := fused.Normalise
	if s.device != CPU {
		normalise = gpu.Normalise
	}
	return s.shimOp(func() (shim.Handle, error) {
		return normalise(branches, s.mode.Training, s.normMomentum(), NormEpsilon)
	})
}

// PReLU scales negative values by one slope, or by one for each channel.
func (t Tensor) PReLU(s *Scope, slopes Tensor) Tensor {
	if s.fusesChannels(t) {
		return s.normaliseFused(fused.Branch{X: t.pointer(), Slopes: slopes.pointer()})
	}
	return Activation{Slopes: slopes}.apply(s, t)
}

// CanWarpCells is true for RGB images that need no gradient, on a CPU where the scope Fuses.
func (t Tensor) CanWarpCells(s *Scope) bool {
	return s.fusesOnCPU() && t.Size(1) == 3 && !libtch.AtRequiresGrad(t.c())
}

// WarpCells samples RGB images through matrices [N, cells², 9], as Sample would at the projected pixel centres,
// whose coordinates are shares of the image less origin.
func (t Tensor) WarpCells(s *Scope, matrices Tensor, cells int, origin, leastDivisor float64) Tensor {
	return s.shimOp(func() (shim.Handle, error) {
		return fused.Warp(t.pointer(), matrices.pointer(), cells, origin, leastDivisor)
	})
}
