package optim

import (
	"math"
	"slices"

	"github.com/gridface/gridface/tensor"
)

// Scaler is torch.amp.GradScaler: it multiplies the loss so that small gradients survive fp16, by as much as the large ones allow.
// A nil Scaler changes nothing.
type Scaler struct {
	scale      float64
	goodInARow int
}

// NewScaler starts too high, and finds its level in a few steps.
func NewScaler() *Scaler { return &Scaler{scale: 1 << 16} }

// Scaled is the loss to take the backward pass from.
func (c *Scaler) Scaled(s *tensor.Scope, loss tensor.Tensor) tensor.Tensor {
	if c == nil {
		return loss
	}
	return loss.Times(s, c.scale)
}

// Directions is the optimiser's, from gradients at their true size. If any has overflowed, it drops all and is nil,
// and the step must be left out. To know that, it waits for the device.
func (c *Scaler) Directions(s *tensor.Scope, o *Optimizer) []tensor.Tensor {
	const stepsToGrow = 2000
	if c == nil {
		return o.Directions(s)
	}
	gradients := tensor.TakeGradients(s, o.network)
	present := slices.DeleteFunc(slices.Clone(gradients), func(g tensor.Tensor) bool { return !g.Defined() })
	tensor.ScaleAll(s, present, 1/c.scale)
	if norm := tensor.JointNorm(s, present).Float(s); math.IsNaN(norm) || math.IsInf(norm, 0) {
		c.scale /= 2
		c.goodInARow = 0
		for _, b := range o.batches {
			tensor.TakeGradients(s, b.weights)
		}
		return nil
	}
	c.goodInARow++
	if c.goodInARow%stepsToGrow == 0 {
		c.scale *= 2
	}
	tensor.SetGradients(s, o.network, gradients)
	return o.Directions(s)
}
