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

// NewFrozenConv is a convolution that cannot learn, for inference on the builder's device in float32.
// Any number of goroutines may use it at once.
func NewFrozenConv(b Builder, c ConvShape, weight, bias tensor.Tensor, relu bool) Func {
	s := b.Scope
	weight, bias = b.Constant("weight", weight.Floats(s), c.weightShape()...), b.Constant("bias", bias.Floats(s), c.Out)
	conv := tensor.NewFrozenConv(s, weight, bias, c.geometry(), tensor.Activation{ReLU: relu})
	b.weights.cleanups = append(b.weights.cleanups, conv.Close)
	return func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
		if !s.Tracing() {
			return conv.Forward(s, x)
		}
		if x = x.Conv2d(s, weight, bias, c.geometry()); relu {
			return x.ReLU(s)
		}
		return x
	}
}
