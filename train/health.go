package train

import (
	"errors"
	"fmt"
	"math"
)

// A collapse may pass, so it stops a run only after this many steps.
const collapsePatience = 60

type failure struct{ error }

// IsFailure reports whether a run ended because it diverged or collapsed.
func IsFailure(err error) bool {
	_, failed := errors.AsType[failure](err)
	return failed
}

// health watches a stage for divergence and collapse.
type health struct {
	problem  string // empty while all is well
	diverged bool
	sickFor  int // steps
}

// observe takes the mean figures of some steps.
func (h *health) observe(figures map[string]float64, steps int) {
	h.problem, h.diverged = diagnose(figures)
	h.sickFor += steps
	if h.problem == "" {
		h.sickFor = 0
	}
}

func (h *health) isLost(isLastStep bool) bool {
	return h.problem != "" && (h.diverged || h.sickFor >= collapsePatience || isLastStep)
}

// diagnose says what is wrong with a run, if anything, and whether it is past recovery.
func diagnose(means map[string]float64) (problem string, hopeless bool) {
	for _, mean := range means {
		if math.IsNaN(mean) || math.IsInf(mean, 0) {
			return "the loss is not finite. Lower train.learning_rate, or set precision=fp32", true
		}
	}
	if coverage, measured := means[coverageFigure]; measured && coverage < 0.15 {
		return fmt.Sprintf("the warp has collapsed: it reads %.0f%% of each face. Lower train.rates.rectifier or loss.prior, "+
			"or raise loss.undo; the recipe small suits small data", 100*max(coverage, 0)), false
	}
	if spread, measured := means[spreadFigure]; measured && spread < 1e-3 {
		return fmt.Sprintf("the embeddings have collapsed: all faces get nearly one vector (variance %.1e). "+
			"Lower train.learning_rate, and check that the photos differ", spread), false
	}
	return "", false
}
