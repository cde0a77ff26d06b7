package embed

import "github.com/gridface/gridface/model"

// Evidence is a unit vector with its margin.
type Evidence struct {
	Vector []float32
	Margin float64
}

// Evidence gives the vector with its margin. It is for the results of a Judge that have a vector.
func (e Embedding) Evidence() Evidence { return Evidence{e.Vector, e.margin} }

// pooledEvidence is the weighted mean of some evidence. Its margin is theirs, and what averaging adds.
func pooledEvidence(t *model.Threshold, all []Evidence, weight func(i int) float64) Evidence {
	if len(all) == 1 {
		return all[0]
	}
	mean := make([]float32, len(all[0].Vector))
	margin := 0.0
	for i, one := range all {
		margin += weight(i) * one.Margin
		for d, value := range one.Vector {
			mean[d] += float32(weight(i)) * value
		}
	}
	// What the frames' flaws have in common grows as the mean is scaled to length 1.
	length := max(model.Length(mean), 0.1)
	return Evidence{model.Unit(mean), margin/length + t.SetMargin(length)}
}

func evenly(count int) func(int) float64 { return func(int) float64 { return 1 / float64(count) } }

// SetMargin is the margin that averaging gives to a set of flawless frames.
func SetMargin(m *model.Model, frames [][]float32) float64 {
	all := make([]Evidence, len(frames))
	for i, features := range frames {
		all[i].Vector = model.Unit(features)
	}
	return setMargin(m, all, evenly(len(all)))
}

func setMargin(m *model.Model, frames []Evidence, weight func(i int) float64) (margin float64) {
	if m.Aggregator.Traits().MinFrames == 1 {
		return pooledEvidence(m.Threshold, frames, weight).Margin
	}
	// The paper's aggregator is calibrated on sets, so only the flaws count.
	for _, one := range frames {
		margin += one.Margin / float64(len(frames))
	}
	return margin
}
