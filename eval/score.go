package eval

import "fmt"

// Score sums up a validation in training.
type Score struct {
	// Value picks the best model: the mean TAR over those of FAR 1e-1, 1e-2 and 1e-3 that can be measured,
	// which is steadier than any one of them. With too few pairs for any, it is the area under the ROC curve.
	Value    float64            `json:"score"`
	TARAtFAR map[string]float64 `json:"tar_at_far"`
}

// Score sums the curve up.
func (c Curve) Score() *Score {
	score := &Score{Value: c.AUC(), TARAtFAR: map[string]float64{}}
	sum := 0.0
	for _, far := range FARs[:3] {
		if c.CanMeasure(far) {
			sum += c.TAR(far)
			score.TARAtFAR[RateKey(far)] = c.TAR(far)
			score.Value = sum / float64(len(score.TARAtFAR))
		}
	}
	return score
}

func (s Score) String() string {
	text := fmt.Sprintf("score %.4f", s.Value)
	if tar, measured := s.TARAtFAR["1e-2"]; measured {
		text += fmt.Sprintf(" (TAR %.1f%% at FAR 1e-2)", 100*tar)
	}
	return text
}
