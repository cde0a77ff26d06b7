package eval

import (
	"math"
	"slices"
)

// Pairs that share a person are not independent, so intervals come from how a rate varies between people.

// Interval holds a rate with 95% confidence.
type Interval = [2]float64

const normal975 = 1.959964

// shareByPerson counts, for each person, the pairs that they are in and those that were accepted.
type shareByPerson struct {
	accepted, pairs []int64
	peoplePerPair   int64
}

func (s shareByPerson) rate() (rate, pairs float64) {
	var accepted, all int64
	for person := range s.pairs {
		accepted += s.accepted[person]
		all += s.pairs[person]
	}
	return float64(accepted) / float64(all), float64(all / s.peoplePerPair)
}

// interval is Wilson's, for as many independent pairs as would vary as much as these do between people.
// The variance is first multiplied by widen.
func (s shareByPerson) interval(widen float64) Interval {
	rate, pairs := s.rate()
	var variance, people float64
	for person, influence := range s.influences() {
		variance += influence * influence
		people += float64(min(s.pairs[person], 1))
	}
	independent := pairs
	if variance > 0 && people > 1 {
		independent = min(pairs, rate*(1-rate)/(variance*people/(people-1)))
	}
	return wilson(rate, independent/widen)
}

func wilson(rate, trials float64) Interval {
	spread := normal975 * normal975 / trials
	centre := rate + spread/2
	half := math.Sqrt(spread*rate*(1-rate) + spread*spread/4)
	return Interval{max((centre-half)/(1+spread), 0), min((centre+half)/(1+spread), 1)}
}

// acceptedByPerson counts the genuine and the impostor pairs that each of the thresholds accepts.
func (c Comparisons) acceptedByPerson(thresholds []float64) (genuine, impostors []shareByPerson, err error) {
	people := slices.Max(c.People) + 1
	genuinePairs := make([]int64, people)
	impostorPairs := make([]int64, people)
	lowest := make([]float32, len(thresholds))
	for i, threshold := range thresholds {
		genuine = append(genuine, shareByPerson{make([]int64, people), genuinePairs, 1})
		impostors = append(impostors, shareByPerson{make([]int64, people), impostorPairs, 2})
		lowest[i] = float32(threshold - 0.5/stepsPerUnit) // the scores that round to it
	}
	floor := slices.Min(lowest)
	err = c.Each(func(item, first int, scores []float32) {
		person := c.People[item]
		others := c.People[first:]
		same := int64(0)
		for i, score := range scores {
			other := others[i]
			if other == person {
				same++
			} else {
				impostorPairs[other]++
			}
			if score < floor {
				continue
			}
			for t, threshold := range lowest {
				if score >= threshold && other == person {
					genuine[t].accepted[person]++
				} else if score >= threshold {
					impostors[t].accepted[person]++
					impostors[t].accepted[other]++
				}
			}
		}
		genuinePairs[person] += same
		impostorPairs[person] += int64(len(scores)) - same
	})
	return genuine, impostors, err
}
