package model

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// Threshold is the score from which two faces count as one person.
type Threshold struct {
	Score     float64    `json:"score"`
	FAR       float64    `json:"far"`
	Interval  [2]float64 `json:"far_interval"` // where the FAR on other, similar people lies, with 95% confidence
	TAR       float64    `json:"tar"`
	People    int        `json:"people"`
	Impostors int64      `json:"impostor_pairs"`
	Tail      []Cut      `json:"tail,omitempty"`    // at every rate that could be measured, falling
	IsCarried bool       `json:"carried,omitempty"` // from the base model of a fine-tuning, whose figures the others are
}

// Cut is the score that a share of the impostor pairs reaches.
type Cut struct {
	FAR   float64 `json:"far"`
	Score float64 `json:"score"`
}

// ForSearch is the score at which a stranger matches any of a gallery's vectors with probability fpir at most.
// It is never below Score. Past the measured rates it is extrapolated, taking atanh of the scores to be normal.
func (t *Threshold) ForSearch(vectors int, fpir float64) (score float64, extrapolated bool) {
	far := fpir / float64(max(vectors, 1))
	if far >= t.FAR {
		return t.Score, false
	}
	if len(t.Tail) < 2 {
		return 1, true
	}
	score, extrapolated = t.at(far)
	return max(score, t.Score), extrapolated
}

// at reads the tail, which must have two cuts.
func (t *Threshold) at(far float64) (score float64, extrapolated bool) {
	after := 1
	for after < len(t.Tail)-1 && t.Tail[after].FAR > far {
		after++
	}
	from, to := t.Tail[after-1], t.Tail[after]
	extrapolated = far < to.FAR
	if extrapolated {
		from = t.Tail[max(after-4, 0)] // the last points rest on a few pairs, so the slope is taken over more
	}
	slope := (stretched(to.Score) - stretched(from.Score)) / (deviations(to.FAR) - deviations(from.FAR))
	return math.Tanh(stretched(to.Score) + slope*(deviations(far)-deviations(to.FAR))), extrapolated
}

// stretched is the atanh of a score, in which scores are about normal.
func stretched(score float64) float64 { return math.Atanh(min(max(score, -1+1e-9), 1-1e-9)) }

// deviations is how far above its mean a share of a normal distribution lies.
func deviations(share float64) float64 { return -distuv.UnitNormal.Quantile(share) }
