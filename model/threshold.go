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
	Tail      []Cut      `json:"tail,omitempty"` // at every rate that could be measured, falling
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
	after := 1
	for after < len(t.Tail)-1 && t.Tail[after].FAR > far {
		after++
	}
	from, to := t.Tail[after-1], t.Tail[after]
	if extrapolated = far < to.FAR; extrapolated {
		from = t.Tail[max(after-4, 0)] // the last points rest on a few pairs, so the slope is taken over more
	}
	x, y := distuv.UnitNormal.Quantile, func(c Cut) float64 { return math.Atanh(min(c.Score, 1-1e-9)) }
	slope := (y(to) - y(from)) / (x(to.FAR) - x(from.FAR))
	return max(math.Tanh(y(to)+slope*(x(far)-x(to.FAR))), t.Score), extrapolated
}
