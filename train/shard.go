package train

import (
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/tensor"
)

// Each process holds some rows of a margin loss's class centres. Checkpoints hold all, whatever the number of processes.

// newCentres draws them in seeded blocks, so that a class starts alike in whichever process it falls.
func (l *learner) newCentres(b nn.Builder, features, classes int) tensor.Tensor {
	const block = 4096
	first, end := l.group.Share(classes)
	if classes < l.group.Size() {
		tensor.Fail("%d people are too few for %d processes", classes, l.group.Size())
	}
	l.shard = &loss.Shard{First: first, Sample: l.settings.Loss.Sample, Stack: func(s *tensor.Scope, row tensor.Tensor) tensor.Tensor {
		return l.group.Stack(s, row, l.group.Rank(), l.group.Size())
	}}
	return b.Parameter("weight", func(s *tensor.Scope, _ []int) tensor.Tensor {
		var blocks []tensor.Tensor
		for start := first / block * block; start < end; start += block {
			s.Seed(data.Random(l.settings.Seed, l.stage.name+" centres", start).Uint64())
			blocks = append(blocks, s.Nested(func(s *tensor.Scope) tensor.Tensor {
				return nn.Normal(0.01)(s, []int{block, features}).Slice(s, 0, max(first-start, 0), end-start)
			}))
		}
		return tensor.Concat(s, 0, blocks...)
	}, end-first, features)
}

// isSharded is true for the centres, and for the optimiser's state of them.
func (l *learner) isSharded(name string) bool {
	return l.shard != nil && strings.HasPrefix(name, model.Classifier+".weight")
}

// wholeOf gives the leader every process's rows.
func (l *learner) wholeOf(own tensor.Array) (whole tensor.Array, err error) {
	whole.DType = own.DType
	whole.Bytes, err = l.group.Collect(own.Bytes)
	whole.Shape = []int{len(whole.Bytes) / own.DType.Size() / own.Shape[1], own.Shape[1]}
	return whole, err
}

func (l *learner) shardOf(whole tensor.Array) tensor.Array {
	first, end := l.group.Share(whole.Shape[0])
	return tensor.Array{DType: whole.DType, Shape: []int{end - first, whole.Shape[1]}, Bytes: rows(whole.Bytes, whole.Shape[0], first, end)}
}
