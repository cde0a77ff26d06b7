package model

import "math"

// A margin says how much more strangers score with a vector than with that of one good photo. It counts in units of
// the model's own threshold for FAR 1e-3, after atanh, so one figure serves any model and any rate.

// unitFAR is the rate whose threshold is the unit of margins.
const unitFAR = 1e-3

// unit is the atanh of the score that strangers reach at unitFAR.
func (t *Threshold) unit() float64 {
	const smallest = 0.1 // a model so bad that its threshold is near 0 must still be made stricter
	if len(t.Tail) < 2 {
		return max(stretched(t.Score)*deviations(unitFAR)/deviations(min(t.FAR, 0.1)), smallest)
	}
	score, _ := t.at(unitFAR)
	return max(stretched(score), smallest)
}

// Raised is the threshold that keeps a score's false accept rate for two vectors whose margins add up to margin.
func (t *Threshold) Raised(score, margin float64) float64 {
	if margin == 0 {
		return score
	}
	return math.Tanh(stretched(score) + margin*t.unit())
}

// InUnits gives a score on the scale of margins.
func (t *Threshold) InUnits(score float64) float64 { return stretched(score) / t.unit() }

// SetMargin is the margin of a set whose frames' unit vectors have a mean of the given length. Averaging takes out what
// differs between photos, and so makes strangers more alike too: more so under a weak model, whose threshold is high.
// A video's frames are so alike that they add little. Without a threshold, the model is taken to be weak.
func (t *Threshold) SetMargin(length float64) float64 {
	score := 0.65
	if t != nil {
		score = math.Tanh(t.unit())
	}
	return 1.2 * score * max(1/max(length, 0.1)-1, 0)
}

// LeastGenuine is the score that all but a share of one person's pairs reach, and at most Score.
// It takes their atanh to be normal, and somewhat wider than that of strangers.
func (t *Threshold) LeastGenuine(share float64) float64 {
	const wider = 1.3
	tar := min(max(t.TAR, 0.05), 0.99)
	if t.TAR == 0 { // it was not measured
		tar = 0.9
	}
	deviation := wider * t.unit() / deviations(unitFAR)
	mean := stretched(t.Score) - deviation*deviations(tar)
	return min(math.Tanh(mean-deviation*deviations(share)), t.Score)
}
