package model

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/internal/testkit"
)

// normalThreshold is that of strangers whose scores, after atanh, are normal.
func normalThreshold(mean, deviation, far float64) *Threshold {
	scoreAt := func(rate float64) float64 { return math.Tanh(mean + deviation*deviations(rate)) }
	t := &Threshold{Score: scoreAt(far), FAR: far, TAR: 0.9}
	for rate := 0.1; rate >= far*0.99; rate /= 10 {
		t.Tail = append(t.Tail, Cut{rate, scoreAt(rate)})
	}
	return t
}

func TestAMarginMeansTheSameAtEveryRate(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		mean := rapid.Float64Range(0, 0.3).Draw(t, "mean")
		deviation := rapid.Float64Range(0.05, 0.25).Draw(t, "deviation")
		far := rapid.SampledFrom([]float64{1e-2, 1e-3, 1e-5}).Draw(t, "far")
		margin := rapid.Float64Range(0, 1).Draw(t, "margin")
		threshold := normalThreshold(mean, deviation, far)
		want := normalThreshold(mean+margin*deviation*deviations(1e-3), deviation, far).Score
		testkit.Near(t, []float64{threshold.Raised(threshold.Score, margin)}, []float64{want}, 1e-9)
		if threshold.SetMargin(1) != 0 || threshold.SetMargin(0.7) <= threshold.SetMargin(0.9) || threshold.LeastGenuine(0.01) >= threshold.Score {
			t.Fatal("sets are not judged more strictly, or honest photos not less")
		}
	})
}
