package gridface

import (
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Rectifier estimates a homography for each cell of a face. It starts as the identity.
type Rectifier struct {
	grid   *Grid
	trunk  nn.Layer
	local  nn.Layer
	shared *nn.Linear // one homography under all cells, or nil as in the paper
	gain   float64
}

// NewRectifier builds the network for faces of the given size.
func NewRectifier(b nn.Builder, input config.Input, c config.Rectifier) *Rectifier {
	r := &Rectifier{
		grid:  NewGrid(b.At("grid"), c.Grid, input.Width, input.Height, c.Centred),
		gain:  c.Gain,
		trunk: newTrunk(b.At("net"), input, c.Network),
	}
	if modes, entries := 2*c.Modes*c.Modes, 8*c.Grid*c.Grid; c.Modes > 0 && c.Grid > 1 {
		r.local = nn.Sequential{
			nn.NewLinearFrom(b.At("local"), hidden, modes, nn.Filled(0)),
			nn.Linear{Weight: b.Constant("modes", r.grid.smoothModes(c.Modes), entries, modes)},
		}
	} else {
		r.local = nn.NewLinearFrom(b.At("local"), hidden, entries, nn.Filled(0))
	}
	if c.Shared {
		shared := nn.NewLinearFrom(b.At("shared"), hidden, 8, nn.Filled(0))
		r.shared = &shared
	}
	return r
}

// Forward estimates the homographies of faces [N, 3, H, W] in 0–255.
func (r *Rectifier) Forward(s *tensor.Scope, faces tensor.Tensor) Homographies {
	hidden := r.trunk.Forward(s, faces)
	// bf16 could not place a point to within a pixel.
	return r.grid.Homographies(s, s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		hidden := hidden.To(s, tensor.Float32)
		residuals := r.local.Forward(s, hidden).Reshape(s, -1, r.grid.n*r.grid.n, 8)
		if r.shared != nil {
			residuals = residuals.Add(s, r.shared.Forward(s, hidden).Unsqueeze(s, 1))
		}
		return residuals.Times(s, r.gain)
	}))
}
