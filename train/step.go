package train

import (
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/tensor"
)

// step learns from this process's part of a batch. Its randomness depends only on the seed and the step, so a run
// can resume exactly. Every loss here is a part, and the parts of all processes and chunks add up to the batch's.
func (l *learner) step(b batch, step int, rate float64) error {
	mode := tensor.Training
	mode.Training = !slices.Contains(l.settings.Train.Freeze, frozenStatistics)
	chunks := b.chunks(l.settings.Train.Chunk)
	err := l.Run(mode, func(s *tensor.Scope) {
		if l.fromScratch {
			s.AverageStatistics(step)
		}
		seed := data.Random(l.settings.Seed, l.stage.name+" noise", step).Uint64()
		forward := func(s *tensor.Scope, chunk batch) *objective {
			s.Seed(seed + uint64(chunk.first))
			o := &objective{learner: l, s: s, share: float64(chunk.images) / float64(b.whole.images)}
			o.compute(chunk)
			return o
		}
		var only *objective
		var gradients tensor.Tensor
		if len(chunks) == 1 {
			only = forward(s, b)
		}
		if l.stage.recognises {
			gradients = l.recognitionGradients(s, featuresOf(s, only, chunks, forward), b, step)
		}
		for i, chunk := range chunks {
			s.In(s.Mode(), func(s *tensor.Scope) {
				o := only
				if o == nil {
					o = forward(s, chunk)
				}
				l.meter.add(s, o.figures...)
				if total := o.withGradients(s, gradients, chunk); i < len(chunks)-1 {
					total.Backward(s)
				} else {
					l.reducer.Backward(s, total)
				}
			})
		}
		l.meter.steps++
		l.optimizer.step(s, step, rate)
	})
	return explainMemory(err, chunks[0].images)
}

// featuresOf is the first pass of gradient caching (Gao et al. 2021): several chunks keep no activations, and are
// computed again once the gradients of their features are known.
func featuresOf(s *tensor.Scope, only *objective, chunks []batch, forward func(*tensor.Scope, batch) *objective) tensor.Tensor {
	if only != nil {
		return only.features
	}
	mode, features := s.Mode(), make([]tensor.Tensor, len(chunks))
	mode.Gradients = false
	for i, chunk := range chunks {
		features[i] = s.With(mode, func(s *tensor.Scope) tensor.Tensor { return forward(s, chunk).features })
	}
	return tensor.Concat(s, 0, features...)
}

// recognitionGradients takes the recognition loss over the features of all processes, and returns their gradients.
func (l *learner) recognitionGradients(s *tensor.Scope, own tensor.Tensor, b batch, step int) tensor.Tensor {
	return s.Exact(func(s *tensor.Scope) tensor.Tensor {
		all, processes := l.group.Stack(s, own.To(s, tensor.Float32), b.first, len(b.whole.labels)), float64(l.group.Size())
		unit := all.Unit(s)
		spread := unit.Sub(s, unit.Mean(s, 0)).Square(s).Sum(s, 1).Mean(s).Over(s, processes)

		all.SetTrainable(s, true)
		if l.shard != nil {
			l.shard.Random = data.Random(l.settings.Seed+uint64(l.shard.First), l.stage.name+" classes", step)
		}
		part := l.head.Forward(s, all, b.whole.labels)
		if l.shard == nil { // every process has computed the whole
			part = part.Over(s, processes)
		}
		part.Backward(s)
		l.meter.add(s, figure{"recognition", part}, figure{totalFigure, part}, figure{spreadFigure, spread})
		return l.group.Sum(s, all.Grad(s))
	})
}
