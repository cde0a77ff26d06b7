package backbone

import (
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

func init() { Table.Add("googlenet", newGoogLeNet) }

// newGoogLeNet follows Szegedy et al. 2015, with batch normalisation and without the auxiliary classifiers.
func newGoogLeNet(b nn.Builder, shape Shape) nn.Layer {
	pool := nn.MaxPool(tensor.Window{Size: 3, Stride: 2, Pad: 1})
	inception := func(position, in, conv1, reduce3, conv3, reduce5, conv5, project int) nn.Layer {
		return nn.NewInception(b.At(position), nn.InceptionShape{
			In: in, Conv1: conv1, Reduce3: reduce3, Conv3: conv3, Reduce5: reduce5, Conv5: conv5, Project: project,
		})
	}
	return nn.Sequential{
		nn.NewConvNormReLU(b.At(0), 3, 64, 7, 2),
		pool, // 1/4 of the input's size
		nn.NewConvNormReLU(b.At(2), 64, 64, 1, 1),
		nn.NewConvNormReLU(b.At(3), 64, 192, 3, 1),
		pool, // 1/8
		inception(5, 192, 64, 96, 128, 16, 32, 32),
		inception(6, 256, 128, 128, 192, 32, 96, 64),
		pool, // 1/16
		inception(8, 480, 192, 96, 208, 16, 48, 64),
		inception(9, 512, 160, 112, 224, 24, 64, 64),
		inception(10, 512, 128, 128, 256, 24, 64, 64),
		inception(11, 512, 112, 144, 288, 32, 64, 64),
		inception(12, 528, 256, 160, 320, 32, 128, 128),
		pool, // 1/32
		inception(14, 832, 256, 160, 320, 32, 128, 128),
		inception(15, 832, 384, 192, 384, 48, 128, 128),
		nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.Mean(s, 2, 3).Flatten(s, 1, -1) }),
		nn.Dropout(shape.Dropout),
		nn.NewLinear(b.At(18), 1024, shape.Features, false),
		nn.NewBatchNorm(b.At(19), shape.Features),
	}
}
