package nn

import (
	"math"

	"github.com/gridface/gridface/tensor"
)

// Layer maps one tensor to another.
type Layer interface {
	Forward(s *tensor.Scope, x tensor.Tensor) tensor.Tensor
}

// Func is a layer without weights.
type Func func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor

// Forward calls f.
func (f Func) Forward(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return f(s, x) }

// Sequential runs layers in turn.
type Sequential []Layer

// Forward frees each activation once the next exists.
func (layers Sequential) Forward(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
	return s.Nested(func(s *tensor.Scope) tensor.Tensor {
		for _, layer := range layers {
			next := s.Nested(func(s *tensor.Scope) tensor.Tensor { return layer.Forward(s, x) })
			if next != x {
				s.Release(x)
			}
			x = next
		}
		return x
	})
}

// Residual adds a body's output to a shortcut's.
func Residual(body, shortcut Layer) Func {
	return func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
		return body.Forward(s, x).Add(s, shortcut.Forward(s, x))
	}
}

// Layers without settings.
var (
	Same    = Sequential{}
	ReLU    = Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.ReLU(s) })
	Flatten = Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.Flatten(s, 1, -1) })
)

// MaxPool pools by a window.
func MaxPool(window tensor.Window) Func {
	return func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.MaxPool(s, window) }
}

// Dropout zeroes a share of the values in training.
func Dropout(share float64) Func {
	return func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.Dropout(s, share) }
}

// NewLeakyReLU has a fixed negative slope.
func NewLeakyReLU(b Builder, slope float32) Func {
	slopes := b.Constant("slope", []float32{slope}, 1)
	return func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.PReLU(s, slopes) }
}

// byFanIn is PyTorch's default for weights and biases.
func byFanIn(fanIn int) Init { return Uniform(1 / math.Sqrt(float64(fanIn))) }

// He is the initialisation of He et al. 2015, for a layer before a ReLU.
func He(s *tensor.Scope, shape []int) tensor.Tensor {
	return Normal(math.Sqrt(2/float64(tensor.Elements(shape[1:]))))(s, shape)
}

// Linear is a fully connected layer.
type Linear struct{ Weight, Bias tensor.Tensor }

// NewLinear maps in values to out.
func NewLinear(b Builder, in, out int, bias bool) Linear {
	layer := Linear{Weight: b.Parameter("weight", byFanIn(in), out, in)}
	if bias {
		layer.Bias = b.Parameter("bias", byFanIn(in), out)
	}
	return layer
}

// NewLinearFrom is NewLinear with weights from init and a bias of zero.
func NewLinearFrom(b Builder, in, out int, init Init) Linear {
	return Linear{b.Parameter("weight", init, out, in), b.Parameter("bias", Filled(0), out)}
}

// Forward maps the last axis.
func (l Linear) Forward(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
	return x.Linear(s, l.Weight, l.Bias)
}

// BatchNorm normalises axis 1 of vectors or images.
type BatchNorm tensor.Norm

// NewBatchNorm starts as a plain standardisation.
func NewBatchNorm(b Builder, channels int) BatchNorm {
	return BatchNorm{
		Weight:   b.Parameter("weight", Filled(1), channels),
		Bias:     b.Parameter("bias", Filled(0), channels),
		Mean:     b.Buffer("running_mean", Filled(0), channels),
		Variance: b.Buffer("running_var", Filled(1), channels),
	}
}

// Forward uses the batch's statistics in training, and otherwise the running ones.
func (n BatchNorm) Forward(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
	return tensor.Normalise(s, tensor.Branch{X: x, Norm: tensor.Norm(n)})
}
