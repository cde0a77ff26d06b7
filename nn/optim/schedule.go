package optim

import (
	"math"

	"github.com/gridface/gridface/config"
)

// Plateau follows the validation scores for the schedule of that name. Checkpoints store it as JSON.
type Plateau struct {
	Drops, Waited int
}

// Observe takes the outcome of a validation.
func (p *Plateau) Observe(improved bool, patience int) {
	p.Waited++
	if improved {
		p.Waited = 0
	} else if p.Waited >= patience {
		p.Drops++
		p.Waited = 0
	}
}

// RateFactor is the share of a stage's learning rate that applies at a step, counted from 0.
func RateFactor(c config.Train, step, steps int, p Plateau) float64 {
	warmup := int(c.Warmup * float64(steps))
	if step < warmup {
		return float64(step+1) / float64(warmup+1)
	}
	elapsed := float64(step-warmup) / float64(steps-warmup)
	switch c.Schedule {
	case "cosine":
		return (1 + math.Cos(math.Pi*elapsed)) / 2
	case "polynomial":
		return math.Pow(1-elapsed, c.Power)
	}
	return math.Pow(0.1, float64(p.Drops))
}
