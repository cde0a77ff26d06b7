package nn

import "github.com/gridface/gridface/tensor"

// ConvNorm is a convolution without bias, batch normalisation, and perhaps an activation.
type ConvNorm struct {
	weight     tensor.Tensor
	geometry   tensor.Conv
	norm       tensor.Norm
	activation tensor.Activation

	folded    *tensor.FrozenConv
	foldedFor tensor.WeightsVersion
}

// NewConvNorm names the two parts separately, as each family of networks has its own names.
func NewConvNorm(conv, norm Builder, c ConvShape) *ConvNorm {
	layer := &ConvNorm{
		weight:   conv.Parameter("weight", byFanIn(c.fanIn()), c.weightShape()...),
		geometry: c.geometry(),
		norm:     tensor.Norm(NewBatchNorm(norm, c.Out)),
	}
	conv.weights.cleanups = append(conv.weights.cleanups, func() { layer.folded.Close() })
	return layer
}

// NewConvNormReLU has the names of PyTorch's Sequential(Conv2d, BatchNorm2d, ReLU).
func NewConvNormReLU(b Builder, in, out, kernel, stride int) *ConvNorm {
	layer := NewConvNorm(b.At(0), b.At(1), ConvShape{In: in, Out: out, Kernel: kernel, Stride: stride})
	layer.activation.ReLU = true
	return layer
}

// WithPReLU adds an activation that learns one negative slope for each channel.
func (c *ConvNorm) WithPReLU(b Builder) *ConvNorm {
	c.activation.Slopes = b.Parameter("weight", Filled(0.25), c.weight.Size(0))
	return c
}

// Forward runs all three parts.
func (c *ConvNorm) Forward(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
	return s.Nested(func(s *tensor.Scope) tensor.Tensor { return join(s, c.begin(s, x)) })
}

// begin convolves, and leaves the rest to join. In inference there is no rest, as it is folded into the convolution.
func (c *ConvNorm) begin(s *tensor.Scope, x tensor.Tensor) tensor.Branch {
	if s.IsFrozen() {
		return tensor.Branch{X: c.fold(s).Forward(s, x)}
	}
	return c.after(x.Conv2d(s, c.weight, tensor.Tensor{}, c.geometry))
}

func (c *ConvNorm) after(convolved tensor.Tensor) tensor.Branch {
	return tensor.Branch{X: convolved, Norm: c.norm, Activation: c.activation}
}

// siblings begins layers of one geometry on one input. One convolution for all reads it once, and gives it one gradient.
func siblings(s *tensor.Scope, x tensor.Tensor, layers ...*ConvNorm) []tensor.Branch {
	branches := make([]tensor.Branch, len(layers))
	if s.IsFrozen() || !s.Fuses() {
		for i, layer := range layers {
			branches[i] = layer.begin(s, x)
		}
		return branches
	}
	weights, channels := make([]tensor.Tensor, len(layers)), make([]int, len(layers))
	for i, layer := range layers {
		weights[i], channels[i] = layer.weight, layer.weight.Size(0)
	}
	for i, part := range x.Conv2d(s, tensor.Concat(s, 0, weights...), tensor.Tensor{}, layers[0].geometry).Split(s, 1, channels) {
		branches[i] = layers[i].after(part)
	}
	return branches
}

// join finishes what was begun, side by side.
func join(s *tensor.Scope, branches ...tensor.Branch) tensor.Tensor {
	if !s.IsFrozen() {
		return tensor.Normalise(s, branches...)
	} else if len(branches) == 1 {
		return branches[0].X
	}
	parts := make([]tensor.Tensor, len(branches))
	for i, branch := range branches {
		parts[i] = branch.X
	}
	return tensor.Concat(s, 1, parts...)
}

func (c *ConvNorm) fold(s *tensor.Scope) *tensor.FrozenConv {
	if version := s.WeightsVersion(); c.folded == nil || version != c.foldedFor {
		s.In(s.Mode(), func(s *tensor.Scope) {
			scale := c.norm.Weight.Div(s, c.norm.Variance.Plus(s, tensor.NormEpsilon).Sqrt(s))
			weight := c.weight.Mul(s, scale.Reshape(s, -1, 1, 1, 1))
			bias := c.norm.Bias.Sub(s, c.norm.Mean.Mul(s, scale))
			folded := tensor.NewFrozenConv(s, weight, bias, c.geometry, c.activation)
			c.folded.Close()
			c.folded, c.foldedFor = folded, version
		})
	}
	return c.folded
}
