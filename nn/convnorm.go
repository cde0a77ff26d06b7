package nn

import "github.com/gridface/gridface/tensor"

// ConvNorm is a convolution without bias, batch normalisation, and perhaps an activation.
type ConvNorm struct{ parts *FoldedConv }

// NewConvNorm names the two parts separately, as each family of networks has its own names.
func NewConvNorm(conv, norm Builder, c ConvShape) *ConvNorm {
	return &ConvNorm{conv.Fold(FoldedConv{
		Weight:   conv.Parameter("weight", byFanIn(c.fanIn()), c.weightShape()...),
		Geometry: c.geometry(),
		Norm:     tensor.Norm(NewBatchNorm(norm, c.Out)),
	})}
}

// NewConvNormReLU has the names of PyTorch's Sequential(Conv2d, BatchNorm2d, ReLU).
func NewConvNormReLU(b Builder, in, out, kernel, stride int) *ConvNorm {
	layer := NewConvNorm(b.At(0), b.At(1), ConvShape{In: in, Out: out, Kernel: kernel, Stride: stride})
	layer.parts.Activation.ReLU = true
	return layer
}

// WithPReLU adds an activation that learns one negative slope for each channel.
func (c *ConvNorm) WithPReLU(b Builder) *ConvNorm {
	c.parts.Activation.Slopes = b.Parameter("weight", Filled(0.25), c.parts.Weight.Size(0))
	return c
}

// Forward runs all three parts.
func (c *ConvNorm) Forward(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
	return s.Nested(func(s *tensor.Scope) tensor.Tensor { return join(s, c.begin(s, x)) })
}

// begin convolves, and leaves the rest to join. In inference there is no rest, as it is folded into the convolution.
func (c *ConvNorm) begin(s *tensor.Scope, x tensor.Tensor) tensor.Branch {
	if s.IsFrozen() {
		return tensor.Branch{X: c.parts.Forward(s, x)}
	}
	return c.after(x.Conv2d(s, c.parts.Weight, tensor.Tensor{}, c.parts.Geometry))
}

func (c *ConvNorm) after(convolved tensor.Tensor) tensor.Branch {
	return tensor.Branch{X: convolved, Norm: c.parts.Norm, Activation: c.parts.Activation}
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
		weights[i], channels[i] = layer.parts.Weight, layer.parts.Weight.Size(0)
	}
	for i, part := range x.Conv2d(s, tensor.Concat(s, 0, weights...), tensor.Tensor{}, layers[0].parts.Geometry).Split(s, 1, channels) {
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
