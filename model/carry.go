package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Strangers describes the atanh of the scores of different people.
type Strangers struct{ mean, deviation float64 }

// StrangersOf takes scores, and how many pairs have each.
func StrangersOf(scores, pairs []float64) Strangers {
	values := make([]float64, len(scores))
	for i, score := range scores {
		values[i] = stretched(score)
	}
	mean, deviation := stat.PopMeanStdDev(values, pairs)
	return Strangers{mean, deviation}
}

// Carried is the threshold for a model that was made from this one's, by how the same pairs of strangers score under both.
// A few people show a shift and a spread far better than a rare rate. They may be unlike others, so it never falls.
func (t *Threshold) Carried(before, after Strangers) *Threshold {
	carry := func(score float64) float64 {
		deviations := (stretched(score) - before.mean) / max(before.deviation, 1e-9)
		return max(math.Tanh(after.mean+deviations*after.deviation), score)
	}
	carried := *t
	carried.IsCarried = true
	carried.Score = carry(t.Score)
	carried.Tail = slices.Clone(t.Tail)
	for i, cut := range t.Tail {
		carried.Tail[i].Score = carry(cut.Score)
	}
	return &carried
}
