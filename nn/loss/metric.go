package loss

import (
	"cmp"

	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

func init() {
	Table.Add("triplet", Kind{NeedsPairs: true, New: func(_ nn.Builder, spec Spec) Loss {
		return Triplet{Margin: spec.MarginOr(0.3), Hardest: spec.Settings.Mining == "hardest"}
	}})
	Table.Add("contrastive", Kind{NeedsPairs: true, New: func(_ nn.Builder, spec Spec) Loss {
		return Contrastive{Margin: spec.MarginOr(0), Scale: cmp.Or(spec.Settings.Scale, 16)}
	}})
}

// Triplet is GridFace's Eq. 8, on unit vectors and with unsquared distances.
// It averages over the triplets of the batch that violate the margin.
type Triplet struct {
	Margin  float64
	Hardest bool // mine only the nearest negative of each anchor
}

// Forward is zero when no triplet violates the margin.
func (t Triplet) Forward(s *tensor.Scope, features tensor.Tensor, labels []int) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		// The floor keeps the root's gradient finite between identical vectors.
		distances := cosines(s, features).Times(s, -2).Plus(s, 2).AtLeast(s, 1e-8).Sqrt(s)
		positive, all, isNegative := byPair(s, distances, labels)
		violations := positive.Plus(s, t.Margin).Sub(s, all).ReLU(s).Mul(s, isNegative)
		if t.Hardest {
			violations = violations.Max(s, 1)
		}
		return violations.Sum(s).Div(s, violations.Above(s, 0).Sum(s).AtLeast(s, 1))
	})
}

// Contrastive asks each positive to win a softmax against all the negatives of its anchor.
type Contrastive struct{ Scale, Margin float64 }

// Forward averages over the pairs of an anchor and a positive.
func (c Contrastive) Forward(s *tensor.Scope, features tensor.Tensor, labels []int) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		const excluded = 1e4
		positive, all, isNegative := byPair(s, cosines(s, features), labels)
		negatives := all.Add(s, isNegative.Plus(s, -1).Times(s, excluded))
		logits := tensor.Concat(s, 1, positive.Plus(s, -c.Margin), negatives).Times(s, c.Scale)
		return logits.CrossEntropy(s, s.Ints(make([]int, logits.Size(0))))
	})
}

func cosines(s *tensor.Scope, features tensor.Tensor) tensor.Tensor {
	unit := features.Unit(s)
	return unit.MatMul(s, unit.T(s))
}

// maxPositives bounds an anchor's pairs, so that a batch of very few people does not take cubic memory.
const maxPositives = 15

// byPair gives a row for each pair of an anchor and a positive: the pair's own entry in the N×N matrix [P, 1],
// the anchor's entries [P, N], and 1 where those are of another person [P, N].
func byPair(s *tensor.Scope, matrix tensor.Tensor, labels []int) (positive, all, isNegative tensor.Tensor) {
	members := map[int][]int{}
	places := make([]int, len(labels))
	for i, label := range labels {
		places[i] = len(members[label])
		members[label] = append(members[label], i)
	}
	var anchors, positives []int
	for i, label := range labels {
		group := members[label]
		for ahead := 1; ahead < min(len(group), maxPositives+1); ahead++ {
			anchors, positives = append(anchors, i), append(positives, group[(places[i]+ahead)%len(group)])
		}
	}
	if len(anchors) == 0 {
		tensor.Fail("the batch shows nobody twice, so it has no positive pair")
	}
	people, rows := s.Ints(labels), s.Ints(anchors)
	same := people.Take(s, 0, rows).Unsqueeze(s, 1).Equal(s, people).To(s, tensor.Float32)
	all = matrix.Take(s, 0, rows)
	return all.Gather(s, 1, s.Ints(positives).Unsqueeze(s, 1)), all, same.Times(s, -1).Plus(s, 1)
}
