package nn

import "github.com/gridface/gridface/tensor"

// InceptionShape gives the channels of an Inception block, in the order of GoogLeNet's table.
type InceptionShape struct{ In, Conv1, Reduce3, Conv3, Reduce5, Conv5, Project int }

// Inception joins four branches by channel.
type Inception struct{ conv1, reduce3, conv3, reduce5, conv5, project *ConvNorm }

// NewInception builds the block of Szegedy et al. 2015, with batch normalisation.
func NewInception(b Builder, c InceptionShape) Inception {
	b = b.At("branches")
	return Inception{
		NewConvNormReLU(b.At(0), c.In, c.Conv1, 1, 1),
		NewConvNormReLU(b.At(1, 0), c.In, c.Reduce3, 1, 1), NewConvNormReLU(b.At(1, 1), c.Reduce3, c.Conv3, 3, 1),
		NewConvNormReLU(b.At(2, 0), c.In, c.Reduce5, 1, 1), NewConvNormReLU(b.At(2, 1), c.Reduce5, c.Conv5, 5, 1),
		NewConvNormReLU(b.At(3, 1), c.In, c.Project, 1, 1),
	}
}

// Forward maps [N, C, H, W] to [N, C', H, W].
func (i Inception) Forward(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
	return s.Nested(func(s *tensor.Scope) tensor.Tensor {
		first := siblings(s, x, i.conv1, i.reduce3, i.reduce5)
		return join(s,
			first[0],
			i.conv3.begin(s, join(s, first[1])),
			i.conv5.begin(s, join(s, first[2])),
			i.project.begin(s, x.MaxPool(s, tensor.Window{Size: 3, Stride: 1, Pad: 1})))
	})
}
