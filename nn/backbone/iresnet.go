package backbone

import (
	"fmt"

	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// IResNetLayout tells the residual networks apart.
type IResNetLayout struct {
	Blocks  [4]int // in each stage
	AdaFace bool   // the first shortcut has no weights, and takes every second pixel
}

// IResNetDepths lists arcface_torch's iresnets and AdaFace's variants of them.
var IResNetDepths = map[string]IResNetLayout{
	"iresnet18":  {Blocks: [4]int{2, 2, 2, 2}},
	"iresnet34":  {Blocks: [4]int{3, 4, 6, 3}},
	"iresnet50":  {Blocks: [4]int{3, 4, 14, 3}},
	"iresnet100": {Blocks: [4]int{3, 13, 30, 3}},
	"ir18":       {Blocks: [4]int{2, 2, 2, 2}, AdaFace: true},
	"ir34":       {Blocks: [4]int{3, 4, 6, 3}, AdaFace: true},
	"ir50":       {Blocks: [4]int{3, 4, 14, 3}, AdaFace: true},
	"ir101":      {Blocks: [4]int{3, 13, 30, 3}, AdaFace: true},
}

func init() {
	for name, layout := range IResNetDepths {
		Table.Add(name, func(b nn.Builder, shape Shape) nn.Layer { return newIResNet(b, shape, layout) })
	}
}

// newIResNet has arcface_torch's weight names.
func newIResNet(b nn.Builder, shape Shape, layout IResNetLayout) nn.Layer {
	in := 64
	net := nn.Sequential{
		nn.NewConvNorm(b.At("conv1"), b.At("bn1"), nn.ConvShape{In: 3, Out: in, Kernel: 3}).WithPReLU(b.At("prelu")),
	}
	for stage, blocks := range layout.Blocks {
		out := 64 << stage
		for i := range blocks {
			block := b.At(fmt.Sprint("layer", stage+1), i)
			stride, shortcut := 1, nn.Layer(nn.Same)
			if i == 0 && stage == 0 && layout.AdaFace {
				stride, shortcut = 2, nn.MaxPool(tensor.Window{Size: 1, Stride: 2})
			} else if i == 0 {
				stride, shortcut = 2, nn.NewConvNorm(block.At("downsample", 0), block.At("downsample", 1),
					nn.ConvShape{In: in, Out: out, Kernel: 1, Stride: 2})
			}
			net = append(net, nn.Residual(nn.Sequential{
				nn.NewBatchNorm(block.At("bn1"), in),
				nn.NewConvNorm(block.At("conv1"), block.At("bn2"), nn.ConvShape{In: in, Out: out, Kernel: 3}).WithPReLU(block.At("prelu")),
				nn.NewConvNorm(block.At("conv2"), block.At("bn3"), nn.ConvShape{In: out, Out: out, Kernel: 3, Stride: stride}),
			}, shortcut))
			in = out
		}
	}
	return append(net,
		nn.NewBatchNorm(b.At("bn2"), in),
		nn.Flatten,
		nn.Dropout(shape.Dropout),
		nn.NewLinear(b.At("fc"), in*shape.cells(), shape.Features, true),
		nn.NewBatchNorm(b.At("features"), shape.Features))
}
