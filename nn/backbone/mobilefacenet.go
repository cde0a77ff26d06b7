package backbone

import (
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

func init() { Table.Add("mobilefacenet", newMobileFaceNet) }

// newMobileFaceNet is arcface_torch's "mbf", with its weight names.
func newMobileFaceNet(b nn.Builder, shape Shape) nn.Layer {
	if shape.Width != shape.Height {
		tensor.Fail("the mobilefacenet backbone needs a square input, not %d×%d", shape.Width, shape.Height)
	}
	body, head := b.At("layers"), b.At("features", "layers")
	return nn.Sequential{
		activatedConv(body.At(0), nn.ConvShape{In: 3, Out: 128, Kernel: 3, Stride: 2}),
		activatedConv(body.At(1), nn.ConvShape{In: 128, Out: 128, Kernel: 3, Groups: 64}),
		bottleneck(body.At(2), 128, 128, 128, 2),
		residualBottlenecks(body.At(3), 128, 4),
		bottleneck(body.At(4), 128, 256, 256, 2),
		residualBottlenecks(body.At(5), 256, 6),
		bottleneck(body.At(6), 256, 512, 256, 2),
		residualBottlenecks(body.At(7), 256, 2),
		activatedConv(b.At("conv_sep"), nn.ConvShape{In: 256, Out: 512, Kernel: 1}),
		linearConv(head.At(0), nn.ConvShape{In: 512, Out: 512, Kernel: sixteenth(shape.Width), Groups: 512, Unpadded: true}),
		nn.Flatten,
		nn.Dropout(shape.Dropout),
		nn.NewLinear(head.At(2), 512, shape.Features, false),
		nn.NewBatchNorm(head.At(3), shape.Features),
	}
}

func linearConv(b nn.Builder, c nn.ConvShape) *nn.ConvNorm {
	return nn.NewConvNorm(b.At("layers", 0), b.At("layers", 1), c)
}

func activatedConv(b nn.Builder, c nn.ConvShape) nn.Layer {
	return linearConv(b, c).WithPReLU(b.At("layers", 2))
}

func bottleneck(b nn.Builder, in, middle, out, stride int) nn.Layer {
	return nn.Sequential{
		activatedConv(b.At("layers", 0), nn.ConvShape{In: in, Out: middle, Kernel: 1}),
		activatedConv(b.At("layers", 1), nn.ConvShape{In: middle, Out: middle, Kernel: 3, Stride: stride, Groups: middle}),
		linearConv(b.At("layers", 2), nn.ConvShape{In: middle, Out: out, Kernel: 1}),
	}
}

func residualBottlenecks(b nn.Builder, channels, count int) nn.Layer {
	var blocks nn.Sequential
	for i := range count {
		blocks = append(blocks, nn.Residual(bottleneck(b.At("layers", i), channels, channels, channels, 1), nn.Same))
	}
	return blocks
}
