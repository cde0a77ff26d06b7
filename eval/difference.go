package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// influences says how much of a rate's deviation each person brings. Their squares add up to its variance.
func (s shareByPerson) influences() []float64 {
	rate, pairs := s.rate()
	influences := make([]float64, len(s.pairs))
	for person, own := range s.pairs {
		influences[person] = (float64(s.accepted[person]) - rate*float64(own)) / pairs
	}
	return influences
}

// tarInfluences are for the TAR at a FAR. Whoever brings false accepts raises the threshold, which lowers it by the curve's slope.
func tarInfluences(curve Curve, far float64, genuine, impostors shareByPerson) []float64 {
	slope := (curve.TAR(min(2*far, 1)) - curve.TAR(far/2)) / (far * math.Log(4))
	influences := genuine.influences()
	for person, influence := range impostors.influences() {
		influences[person] -= slope * influence
	}
	return influences
}

// Gains are by how much v's TAR exceeds base's at each FAR that both can measure. Both must be of the same pairs:
// what makes a person hard for both models then cancels, and the intervals are narrower than those of either rate.
func (v *Verification) Gains(base *Verification) map[string]Estimate {
	gains := map[string]Estimate{}
	for key, own := range v.influences {
		other := base.influences[key]
		if len(other) != len(own) {
			continue
		}
		gains[key] = pairedGain(*v.TARAtFAR[key]-*base.TARAtFAR[key], own, other)
	}
	return gains
}

// pairedGain has Student's interval, as the people may be few.
func pairedGain(gain float64, own, other []float64) Estimate {
	people := float64(len(own))
	deviation := floats.Distance(own, other, 2) * math.Sqrt(people/(people-1))
	half := distuv.StudentsT{Sigma: 1, Nu: people - 1}.Quantile(0.975) * deviation
	return Estimate{gain, Interval{gain - half, gain + half}}
}

// Gains are those of Verification.Gains, or nil if the two results are not of the same pairs.
func (r *Result) Gains(base *Result) map[string]Estimate {
	isSame := slices.EqualFunc(r.Benchmark.Items, base.Benchmark.Items, func(a, b Item) bool { return a.Name == b.Name })
	if !isSame || r.Verification == nil || base.Verification == nil {
		return nil
	}
	return r.Verification.Gains(base.Verification)
}
