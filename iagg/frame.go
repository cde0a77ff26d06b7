package iagg

import (
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/backbone"
	"github.com/gridface/gridface/tensor"
)

func init() { backbone.Table.Add("deepid", NewFrameUnit) }

// NewFrameUnit is the DeepID-like network of section 3.1: 160 features, then as many as asked (32 in the paper).
func NewFrameUnit(b nn.Builder, shape backbone.Shape) nn.Layer {
	conv := func(name string, in, out, kernel int) nn.Layer {
		return nn.NewConvFrom(b.At(name), nn.ConvShape{In: in, Out: out, Kernel: kernel, Unpadded: true}, nn.He)
	}
	pooled := func(size int) int { return (((size-3)/2-2)/2 - 2) / 2 }
	columns, rows := pooled(shape.Width), pooled(shape.Height)
	// ReLU gives the same after the pooling as before it, on a quarter of the values.
	pool := nn.Sequential{nn.MaxPool(tensor.Window{Size: 2, Stride: 2}), nn.ReLU}
	trunk := nn.Sequential{conv("conv1", 3, 20, 4), pool, conv("conv2", 20, 40, 3), pool, conv("conv3", 40, 60, 3), pool}
	fourth := nn.Sequential{conv("conv4", 60, 80, 2), nn.ReLU}
	return nn.Sequential{
		trunk,
		// The 160 features see both the third pooling and the fourth convolution.
		nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
			return tensor.Concat(s, 1, x.Flatten(s, 1, -1), fourth.Forward(s, x).Flatten(s, 1, -1))
		}),
		nn.NewLinearFrom(b.At("fc5"), 60*rows*columns+80*(rows-1)*(columns-1), 160, nn.He),
		nn.ReLU,
		// The paper has a ReLU here too, but a face whose features it zeroed would have no direction.
		nn.NewLinearFrom(b.At("fc55"), 160, shape.Features, nn.He),
	}
}
