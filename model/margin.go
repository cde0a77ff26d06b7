package model

import "math"

// A margin says how much more strangers score with a vector than with that of one good photo. Its unit is the distance,
// after atanh, from the strangers' usual score to their score at FAR 1e-3. So one figure serves any model and any rate.
const unitFAR = 1e-3

// scale gives the two ends of the unit.
func (t *Threshold) scale() (usual, rare float64) {
	const smallestUnit = 0.1 // even a model whose scores hardly differ must be made stricter
	if len(t.Tail) < 2 {
		rare = stretched(t.Score) * deviations(unitFAR) / deviations(min(t.FAR, 0.1))
		return 0, max(rare, smallestUnit)
	}
	score, _ := t.at(unitFAR)
	rare = stretched(score)
	first := t.Tail[0]
	deviation := (rare - stretched(first.Score)) / (deviations(unitFAR) - deviations(first.FAR))
	usual = max(rare-deviation*deviations(unitFAR), 0)
	return usual, max(rare, usual+smallestUnit)
}

func (t *Threshold) unit() float64 {
	usual, rare := t.scale()
	return rare - usual
}

// Raised is the threshold that keeps a score's false accept rate for two vectors whose margins add up to margin.
func (t *Threshold) Raised(score, margin float64) float64 {
	const highest = 0.99 // more would keep a barely trained model from matching a photo with its own copy
	if margin == 0 {
		return score
	}
	return min(math.Tanh(stretched(score)+margin*t.unit()), max(score, highest))
}

// InUnits gives a score on the scale of margins: 0 for what strangers usually score, and 1 for a match at FAR 1e-3.
func (t *Threshold) InUnits(score float64) float64 {
	usual, rare := t.scale()
	return (stretched(score) - usual) / (rare - usual)
}

// SetMargin is the margin of a set whose frames' unit vectors have a mean of the given length. Averaging takes out what
// differs between photos, and so makes strangers more alike too: more so under a weak model, whose threshold is high.
// A video's frames are so alike that they add little. Without a threshold, the model is taken to be weak.
func (t *Threshold) SetMargin(length float64) float64 {
	score := 0.65
	if t != nil {
		_, rare := t.scale()
		score = math.Tanh(rare)
	}
	return 1.2 * score * max(1/max(length, 0.1)-1, 0)
}

// LeastGenuine is the score that all but a share of one person's pairs reach, and at most Score.
// It takes their atanh to be normal, and somewhat wider than that of strangers.
func (t *Threshold) LeastGenuine(share float64) float64 {
	const wider = 1.1
	tar := min(max(t.TAR, 0.05), 0.99)
	if t.TAR == 0 { // it was not measured
		tar = 0.9
	}
	deviation := wider * t.unit() / deviations(unitFAR)
	mean := stretched(t.Score) - deviation*deviations(tar)
	return min(math.Tanh(mean-deviation*deviations(share)), t.Score)
}
