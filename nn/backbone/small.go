package backbone

import "github.com/gridface/gridface/nn"

func init() { Table.Add("small", newSmall) }

// newSmall is six plain convolutions: quick to train on a CPU.
func newSmall(b nn.Builder, shape Shape) nn.Layer {
	return nn.Sequential{
		nn.NewConvNormReLU(b.At(0), 3, 32, 3, 2),
		nn.NewConvNormReLU(b.At(1), 32, 64, 3, 2),
		nn.NewConvNormReLU(b.At(2), 64, 64, 3, 1),
		nn.NewConvNormReLU(b.At(3), 64, 128, 3, 2),
		nn.NewConvNormReLU(b.At(4), 128, 128, 3, 1),
		nn.NewConvNormReLU(b.At(5), 128, 256, 3, 2),
		nn.Flatten,
		nn.Dropout(shape.Dropout),
		nn.NewLinear(b.At(8), 256*shape.cells(), shape.Features, false),
		nn.NewBatchNorm(b.At(9), shape.Features),
	}
}
