package train

import (
	"math"

	"github.com/gridface/gridface/config"
)

// plateau follows the validation scores for the schedule of that name.
type plateau struct {
	Drops, Waited int
}

func (p *plateau) observe(improved bool, patience int) {
	if p.Waited++; improved {
		p.Waited = 0
	} else if p.Waited >= patience {
		p.Drops, p.Waited = p.Drops+1, 0
	}
}

// rateFactor is the share of a stage's learning rate that applies at a step, counted from 0.
func rateFactor(c config.Train, step, steps int, p plateau) float64 {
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
