package model

import (
	"math"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
)

func TestACarriedThresholdKeepsItsDistanceFromStrangersAndNeverFalls(t *testing.T) {
	around := func(mean, deviation float64) Strangers {
		return StrangersOf([]float64{math.Tanh(mean - deviation), math.Tanh(mean + deviation)}, []float64{7, 7})
	}
	base := &Threshold{Score: math.Tanh(0.3), Tail: []Cut{{0.1, math.Tanh(0.1)}}}
	wider := base.Carried(around(0, 0.1), around(0.05, 0.2))
	narrower := base.Carried(around(0, 0.1), around(0, 0.05))
	got := []float64{wider.Score, wider.Tail[0].Score, narrower.Score, base.Tail[0].Score}
	testkit.Near(t, got, []float64{math.Tanh(0.65), math.Tanh(0.25), math.Tanh(0.3), math.Tanh(0.1)}, 1e-9)
}
