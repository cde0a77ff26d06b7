package gridface

import (
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// hidden is the number of values from which the homographies are computed.
const hidden = 128

func newTrunk(net nn.Builder, input config.Input, name string) nn.Layer {
	if name == "paper" {
		return newPaperTrunk(net, input)
	}
	return newLightTrunk(net, input)
}

// newLightTrunk looks at a small copy of the face. It has no max pooling, which would lose the positions that it is after.
func newLightTrunk(net nn.Builder, input config.Input) nn.Layer {
	factor := max(1, min(input.Width, input.Height)/32)
	cells := func(size int) int { return (size/factor + 7) / 8 }
	return nn.Sequential{
		nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.Shrunk(s, factor).Over(s, 255) }),
		nn.NewConvNormReLU(net.At(1), 3, 16, 3, 2),
		nn.NewConvNormReLU(net.At(2), 16, 32, 3, 2),
		nn.NewConvNormReLU(net.At(3), 32, 64, 3, 2),
		nn.NewConvNormReLU(net.At(4), 64, 64, 3, 1),
		nn.Flatten,
		nn.NewLinear(net.At(6), 64*cells(input.Width)*cells(input.Height), hidden, true),
		nn.ReLU,
	}
}

// newPaperTrunk is the rectification network of Table 1.
func newPaperTrunk(net nn.Builder, input config.Input) nn.Layer {
	pool := nn.MaxPool(tensor.Window{Size: 2, Stride: 2, Ceil: true})
	inception := func(position, in, each int) nn.Layer {
		return nn.NewInception(net.At(position), nn.InceptionShape{
			In: in, Conv1: each, Reduce3: each, Conv3: each, Reduce5: each, Conv5: each, Project: each,
		})
	}
	return nn.Sequential{
		nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.Over(s, 255) }),
		nn.NewConvNormReLU(net.At(0), 3, 8, 3, 2),
		pool,
		nn.NewConvNormReLU(net.At(2), 8, 32, 3, 2),
		inception(3, 32, 16),
		pool, // 1/16 of the input's size
		inception(5, 64, 32),
		inception(6, 128, 32),
		pool,
		inception(8, 128, 64),
		inception(9, 256, 64),
		pool, // 1/64
		nn.Flatten,
		nn.NewLinear(net.At(12), 256*((input.Width+63)/64)*((input.Height+63)/64), hidden, true),
		nn.ReLU,
	}
}
