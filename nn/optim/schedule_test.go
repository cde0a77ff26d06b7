package optim

import (
	"math"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/testkit"
)

func TestSchedules(t *testing.T) {
	at := func(schedule string, step int, p Plateau) float64 {
		return RateFactor(config.Train{Schedule: schedule, Warmup: 0.2, Power: 2}, step, 20, p)
	}
	var p Plateau
	for _, improved := range []bool{true, false, true, false, false, false} {
		p.Observe(improved, 2)
	}
	testkit.Near(t, []float64{at("cosine", 0, p), at("cosine", 4, p), at("cosine", 8, p), at("polynomial", 12, p), at("plateau", 12, p)},
		[]float64{0.2, 1, 0.5 + math.Sqrt2/4, 0.25, 0.1}, 1e-12)
}
