package eval

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/stat"

	"github.com/gridface/gridface/internal/parallel"
)

func (v Vectors) score(a, b int32) float32 {
	dot := func(a, b int32) float32 {
		return blas32.Dot(blas32.Vector{N: len(v.Rows[a]), Inc: 1, Data: v.Rows[a]}, blas32.Vector{N: len(v.Rows[b]), Inc: 1, Data: v.Rows[b]})
	}
	if !v.ByDistance {
		return dot(a, b)
	}
	distance := float32(math.Sqrt(float64(max(dot(a, a)+dot(b, b)-2*dot(a, b), 0))))
	return (1 - distance) / (1 + distance)
}

func (v Vectors) scorePairs(pairs []Pair) []float32 {
	const chunk = 1 << 12
	scores := make([]float32, len(pairs))
	_ = parallel.For((len(pairs)+chunk-1)/chunk, func(part int) error { // the work cannot fail
		for i := part * chunk; i < min((part+1)*chunk, len(pairs)); i++ {
			scores[i] = v.score(pairs[i].A, pairs[i].B)
		}
		return nil
	})
	return scores
}

// checkBothKinds refuses a list on which accepting everyone, or nobody, would be perfect.
func checkBothKinds(pairs []Pair) error {
	if !slices.ContainsFunc(pairs, func(p Pair) bool { return !p.Same }) {
		return fmt.Errorf("all %d listed pairs are genuine (of the same person); accuracy and rates also need impostor pairs, of different people", len(pairs))
	}
	if !slices.ContainsFunc(pairs, func(p Pair) bool { return p.Same }) {
		return fmt.Errorf("all %d listed pairs are impostors (of different people); accuracy and rates also need genuine pairs, of the same person", len(pairs))
	}
	return nil
}

// Listed makes comparisons of scored pairs, in which pair i is items 2i and 2i+1.
// The list's word on who is the same overrides the people's, as errata do.
func Listed(pairs []Pair, scores []float32, people []int) Comparisons {
	labels := make([]int, 0, 2*len(pairs))
	for _, pair := range pairs {
		a, b := people[pair.A], people[pair.B]
		if pair.Same {
			b = a
		} else if a == b {
			b += len(people)
		}
		labels = append(labels, a, b)
	}
	return Comparisons{People: labels, Each: func(visit func(item, first int, scores []float32)) error {
		for i := range scores {
			visit(2*i, 2*i+1, scores[i:i+1])
		}
		return nil
	}}
}

// foldAccuracy scores each fold at the threshold that is best on the others, as arcface_torch does: the first best
// of the squared distances 0, 0.01 … 3.99. It returns the mean and the population deviation, if there are two folds.
func foldAccuracy(pairs []Pair, scores []float32) (mean, deviation float64, ok bool) {
	const thresholds = 400
	var right [math.MaxUint8 + 1][thresholds]int
	var sizes [math.MaxUint8 + 1]int
	var rightInAll [thresholds]int
	for i, pair := range pairs {
		if pair.Fold == 0 {
			return 0, 0, false
		}
		sizes[pair.Fold]++
		for t := range thresholds {
			if accepted := 2-2*float64(scores[i]) < float64(t)/100; accepted == pair.Same {
				right[pair.Fold][t]++
				rightInAll[t]++
			}
		}
	}
	var accuracies []float64
	for fold, size := range sizes {
		best := 0
		for t := range thresholds {
			if rightInAll[t]-right[fold][t] > rightInAll[best]-right[fold][best] {
				best = t
			}
		}
		if size > 0 {
			accuracies = append(accuracies, float64(right[fold][best])/float64(size))
		}
	}
	mean, deviation = stat.PopMeanStdDev(accuracies, nil)
	return mean, deviation, len(accuracies) > 1
}

// Mistake is a pair that scored like the opposite of what it is.
type Mistake struct {
	A, B  int
	Score float32
}

// worst finds the lowest-scoring genuine pairs and the highest-scoring impostors.
func (c Comparisons) worst(curve Curve, count int) (misses, falseAccepts []Mistake, err error) {
	low, high := float32(2), float32(2)
	for _, p := range curve {
		if p.Genuine <= curve.all().Genuine-int64(count) {
			low = float32(p.Threshold)
		}
		if p.Impostors <= int64(count) {
			high = float32(p.Threshold)
		}
	}
	const rounding = 0.5 / stepsPerUnit
	err = c.Each(func(item, first int, scores []float32) {
		for i, score := range scores {
			if same := c.People[item] == c.People[first+i]; same && score < low-rounding && len(misses) < count {
				misses = append(misses, Mistake{item, first + i, score})
			} else if !same && score >= high-rounding && len(falseAccepts) < count {
				falseAccepts = append(falseAccepts, Mistake{item, first + i, score})
			}
		}
	})
	return misses, falseAccepts, err
}
