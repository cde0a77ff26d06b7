package loss

import (
	"math/rand/v2"
	"slices"

	"github.com/gridface/gridface/tensor"
)

// Shard is one process's part of the classes, as in Partial FC (An et al. 2022).
type Shard struct {
	First  int        // the label of its first class
	Sample float64    // the share of its classes that a step uses; those in the batch always are
	Random *rand.Rand // of the step
	// Stack joins one row from each process, outside autograd.
	Stack func(s *tensor.Scope, row tensor.Tensor) tensor.Tensor
}

// choose lists the classes that a step uses, counted from First. It is nil for all.
func (p *Shard) choose(labels []int, classes int) (chosen []int) {
	if p.Sample >= 1 {
		return nil
	}
	taken := make([]bool, classes)
	take := func(class int) {
		if class >= 0 && class < classes && !taken[class] {
			taken[class], chosen = true, append(chosen, class)
		}
	}
	for _, label := range labels {
		take(label - p.First)
	}
	for len(chosen) < max(1, int(p.Sample*float64(classes))) {
		take(p.Random.IntN(classes))
	}
	slices.Sort(chosen)
	return chosen
}

// locate gives each label's column among the chosen classes, and 1 if it is this shard's and otherwise 0.
func (p *Shard) locate(labels, chosen []int, classes int) (columns []int, owned []float32) {
	columns, owned = make([]int, len(labels)), make([]float32, len(labels))
	for i, label := range labels {
		if class := label - p.First; class >= 0 && class < classes {
			if columns[i], owned[i] = class, 1; chosen != nil {
				columns[i], _ = slices.BinarySearch(chosen, class)
			}
		}
	}
	return columns, owned
}

// logSumExp is this shard's part of log Σ exp over all shards' logits [N, classes]: the parts' values add up to it,
// and each has the right gradient for its own logits.
func (p *Shard) logSumExp(s *tensor.Scope, logits tensor.Tensor) tensor.Tensor {
	own := logits.LogSumExp(s, 1)
	all := p.Stack(s, own.T(s))
	whole := all.LogSumExp(s, 0).T(s)
	return own.Sub(s, whole).Exp(s).Add(s, whole.Plus(s, -1).Over(s, float64(all.Size(0))))
}
