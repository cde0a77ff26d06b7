package nn

import "github.com/gridface/gridface/tensor"

// ConvShape describes a square convolution. A Stride or Groups of 0 means 1.
type ConvShape struct {
	In, Out, Kernel, Stride, Groups int
	Unpadded                        bool // otherwise padded by half the kernel
}

func (c ConvShape) geometry() tensor.Conv {
	geometry := tensor.Conv{Stride: max(c.Stride, 1), Groups: max(c.Groups, 1)}
	if !c.Unpadded {
		geometry.Pad = c.Kernel / 2
	}
	return geometry
}

func (c ConvShape) weightShape() []int {
	return []int{c.Out, c.In / max(c.Groups, 1), c.Kernel, c.Kernel}
}

func (c ConvShape) fanIn() int { return tensor.Elements(c.weightShape()[1:]) }

// NewConv is a convolution with a bias.
func NewConv(b Builder, c ConvShape) Func {
	return newConv(b, c, byFanIn(c.fanIn()), byFanIn(c.fanIn()))
}

// NewConvFrom is NewConv with weights from init and a bias of zero.
func NewConvFrom(b Builder, c ConvShape, init Init) Func { return newConv(b, c, init, Filled(0)) }

func newConv(b Builder, c ConvShape, weightInit, biasInit Init) Func {
	weight, bias := b.Parameter("weight", weightInit, c.weightShape()...), b.Parameter("bias", biasInit, c.Out)
	return func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.Conv2d(s, weight, bias, c.geometry()) }
}

// NewDeconv is a transposed convolution that multiplies the size by its stride.
func NewDeconv(b Builder, c ConvShape) Func {
	init := byFanIn(c.Out * c.Kernel * c.Kernel)
	weight, bias := b.Parameter("weight", init, c.In, c.Out, c.Kernel, c.Kernel), b.Parameter("bias", init, c.Out)
	return func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.Deconv2d(s, weight, bias, c.geometry()) }
}

// NewFixedConv is a convolution that cannot learn, for inference on the builder's device in float32.
// Any number of goroutines may use it at once.
func NewFixedConv(b Builder, c ConvShape, weight, bias tensor.Tensor, relu bool) Func {
	const typicalSide = 64
	s := b.Scope
	example := s.Zeros(1, c.In, typicalSide, typicalSide)
	conv := tensor.NewFixedConv(s, weight.Reshape(s, c.weightShape()...), bias, example, c.geometry())
	b.weights.cleanups = append(b.weights.cleanups, conv.Close)
	return func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return conv.Apply(s, x, relu) }
}

// ConvNorm is a convolution without bias, batch normalisation, and perhaps ReLU.
type ConvNorm struct {
	weight   tensor.Tensor
	geometry tensor.Conv
	norm     BatchNorm
	relu     bool

	folded    *tensor.FixedConv
	foldedFor foldKey
}

type foldKey struct {
	generation uint64
	mixed      bool
}

// NewConvNorm names the two parts separately, as each family of networks has its own names.
func NewConvNorm(conv, norm Builder, c ConvShape) *ConvNorm {
	layer := &ConvNorm{
		weight:   conv.Parameter("weight", byFanIn(c.fanIn()), c.weightShape()...),
		geometry: c.geometry(),
		norm:     NewBatchNorm(norm, c.Out),
	}
	conv.weights.cleanups = append(conv.weights.cleanups, func() { layer.folded.Close() })
	return layer
}

// NewConvNormReLU has the names of PyTorch's Sequential(Conv2d, BatchNorm2d, ReLU).
func NewConvNormReLU(b Builder, in, out, kernel, stride int) *ConvNorm {
	layer := NewConvNorm(b.At(0), b.At(1), ConvShape{In: in, Out: out, Kernel: kernel, Stride: stride})
	layer.relu = true
	return layer
}

// Forward runs all parts as one operator when nothing learns and nothing is traced.
func (c *ConvNorm) Forward(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
	if mode := s.Mode(); !mode.Training && !mode.Gradients && !s.Tracing() {
		return c.fold(s, x).Apply(s, x, c.relu)
	}
	return s.Nested(func(s *tensor.Scope) tensor.Tensor {
		y := c.norm.Forward(s, x.Conv2d(s, c.weight, tensor.Tensor{}, c.geometry))
		if c.relu {
			return y.ReLUInPlace(s)
		}
		return y
	})
}

func (c *ConvNorm) fold(s *tensor.Scope, example tensor.Tensor) *tensor.FixedConv {
	key := foldKey{tensor.Generation(), s.Mode().Mixed}
	if c.folded == nil || key != c.foldedFor {
		s.In(s.Mode(), func(s *tensor.Scope) {
			scale := c.norm.Weight.Div(s, c.norm.Variance.Plus(s, tensor.NormEpsilon).Sqrt(s))
			weight := c.weight.Mul(s, scale.Reshape(s, -1, 1, 1, 1))
			bias := c.norm.Bias.Sub(s, c.norm.Mean.Mul(s, scale))
			folded := tensor.NewFixedConv(s, weight, bias, example, c.geometry)
			c.folded.Close()
			c.folded, c.foldedFor = folded, key
		})
	}
	return c.folded
}
