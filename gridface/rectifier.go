package gridface

import (
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Rectifier is the rectification network of Table 1. It starts as the identity.
type Rectifier struct {
	grid   *Grid
	trunk  nn.Layer
	local  nn.Linear
	shared *nn.Linear // one homography under all cells, or nil as in the paper
	gain   float64
}

// NewRectifier builds the network for faces of the given size.
func NewRectifier(b nn.Builder, input config.Input, c config.Rectifier) *Rectifier {
	const hidden = 128
	net := b.At("net")
	pool := nn.MaxPool(tensor.Window{Size: 2, Stride: 2, Ceil: true})
	inception := func(position, in, each int) nn.Layer {
		return nn.NewInception(net.At(position), nn.InceptionShape{
			In: in, Conv1: each, Reduce3: each, Conv3: each, Reduce5: each, Conv5: each, Project: each,
		})
	}
	r := &Rectifier{
		grid: NewGrid(b.At("grid"), c.Grid, input.Width, input.Height, c.Centred),
		gain: c.Gain,
		trunk: nn.Sequential{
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
		},
		local: nn.NewLinearFrom(b.At("local"), hidden, 8*c.Grid*c.Grid, nn.Filled(0)),
	}
	if c.Shared {
		shared := nn.NewLinearFrom(b.At("shared"), hidden, 8, nn.Filled(0))
		r.shared = &shared
	}
	return r
}

// Forward estimates the homographies of faces [N, 3, H, W] in 0–255.
func (r *Rectifier) Forward(s *tensor.Scope, faces tensor.Tensor) Homographies {
	hidden := r.trunk.Forward(s, faces.Over(s, 255))
	// bf16 could not place a point to within a pixel.
	return r.grid.Homographies(s, s.Exact(func(s *tensor.Scope) tensor.Tensor {
		hidden := hidden.To(s, tensor.Float32)
		residuals := r.local.Forward(s, hidden).Reshape(s, -1, r.grid.n*r.grid.n, 8)
		if r.shared != nil {
			residuals = residuals.Add(s, r.shared.Forward(s, hidden).Unsqueeze(s, 1))
		}
		return residuals.Times(s, r.gain)
	}))
}
