package model

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gridface/gridface/internal/testkit"
)

func TestSearchThresholdGrowsWithTheGallery(t *testing.T) {
	scoreAt := func(far float64) float64 { return math.Tanh(-0.15 * distuv.UnitNormal.Quantile(far)) }
	threshold := Threshold{Score: scoreAt(1e-3), FAR: 1e-3}
	for _, far := range []float64{1e-1, 1e-2, 1e-3, 1e-4, 1e-5} {
		threshold.Tail = append(threshold.Tail, Cut{far, scoreAt(far)})
	}
	for vectors, far := range map[int]float64{1: 1e-3, 200: 5e-5, 1_000_000: 1e-8} {
		got, extrapolated := threshold.ForSearch(vectors, 0.01)
		testkit.Near(t, []float64{got}, []float64{scoreAt(far)}, 1e-9)
		if extrapolated != (far < 1e-5) {
			t.Errorf("%d vectors: extrapolated is %v", vectors, extrapolated)
		}
	}
}
