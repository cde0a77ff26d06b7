package train

import (
	"slices"

	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/tensor"
)

// frozenStatistics is the entry of train.freeze that is not a module.
const frozenStatistics = "statistics"

// step learns from this process's part of a batch. Its randomness depends only on the seed and the step, so a run
// can resume exactly. Every loss here is a part, and the parts of all processes and chunks add up to the batch's.
// Nothing in it waits for a GPU, but in fp16.
func (l *learner) step(b batch, step int, rate float64) error {
	mode := tensor.Training
	mode.Training = !slices.Contains(l.settings.Train.Freeze, frozenStatistics)
	chunks := b.chunks(l.settings.Train.Chunk)
	tensor.TuneConvolutions(l.tunesConvolutions())
	defer tensor.TuneConvolutions(false)
	err := l.onDevice(mode, func(s *tensor.Scope) {
		if l.fromScratch {
			s.AverageStatistics(step)
		}
		var directions []tensor.Tensor
		if len(chunks) == 1 {
			directions = l.directionsAtOnce(s, b, step)
		} else {
			directions = l.directionsInChunks(s, b, chunks, step)
		}
		if directions != nil {
			l.optimizer.Step(s, directions, step, rate)
		}
		l.meter.steps++
	})
	return explainMemory(err, chunks[0].images)
}

// tunesConvolutions is true where cuDNN's seconds of trials pay: in a long stage whose batches have one shape.
func (l *learner) tunesConvolutions() bool {
	const fewestSteps = 5000
	sets := l.settings.Sets
	return l.stage.steps >= fewestSteps && (!l.stage.input.sets || sets.MinFrames == sets.MaxFrames)
}

// directionsAtOnce has the network's two passes as segments that a GPU can replay. The recognition loss between them
// follows the labels, which change its shapes.
func (l *learner) directionsAtOnce(s *tensor.Scope, b batch, step int) (directions []tensor.Tensor) {
	uploaded := l.upload(s, b).list()
	l.seed(s, b, step)
	l.graphs.Run(s, uploaded, func(pass *tensor.Pass) {
		out := outputsFrom(pass.Segment(s, uploaded, func(s *tensor.Scope, in []tensor.Tensor) []tensor.Tensor {
			return l.forward(s, inputsFrom(in), b.share()).list()
		}))
		l.meter.add(s, l.figureNames, out.figures)
		gradients := b.rowsOf(s, l.recognitionGradients(s, out.features, b, step))
		directions = pass.Segment(s, []tensor.Tensor{gradients}, func(s *tensor.Scope, in []tensor.Tensor) []tensor.Tensor {
			l.reducer.Backward(s, l.scaler.Scaled(s, out.lossWith(s, in[0])))
			return l.scaler.Directions(s, l.optimizer)
		})
	})
	return directions
}

// directionsInChunks is gradient caching (Gao et al. 2021): the chunks first keep no activations, and are computed
// again once the gradients of their features are known.
func (l *learner) directionsInChunks(s *tensor.Scope, b batch, chunks []batch, step int) []tensor.Tensor {
	forward := func(s *tensor.Scope, chunk batch) forwardOutputs {
		l.seed(s, chunk, step)
		return l.forward(s, l.upload(s, chunk), chunk.share())
	}
	var gradients tensor.Tensor
	if l.stage.recognises {
		features := make([]tensor.Tensor, len(chunks))
		mode := s.Mode()
		mode.Gradients = false
		for i, chunk := range chunks {
			features[i] = s.With(mode, func(s *tensor.Scope) tensor.Tensor { return forward(s, chunk).features })
		}
		gradients = l.recognitionGradients(s, tensor.Concat(s, 0, features...), b, step)
	}
	for i, chunk := range chunks {
		s.In(s.Mode(), func(s *tensor.Scope) {
			out := forward(s, chunk)
			l.meter.add(s, l.figureNames, out.figures)
			loss := l.scaler.Scaled(s, out.lossWith(s, chunk.rowsOf(s, gradients)))
			if i < len(chunks)-1 {
				loss.Backward(s)
			} else {
				l.reducer.Backward(s, loss)
			}
		})
	}
	return l.scaler.Directions(s, l.optimizer)
}

func (l *learner) seed(s *tensor.Scope, chunk batch, step int) {
	s.Seed(seeded.Random(l.settings.Seed, l.stage.name+" noise", step).Uint64() + uint64(chunk.first))
}

// recognitionGradients takes the recognition loss over the features of all processes, and returns their gradients.
// They are absent in a stage without that loss.
func (l *learner) recognitionGradients(s *tensor.Scope, own tensor.Tensor, b batch, step int) (gradients tensor.Tensor) {
	if !l.stage.recognises {
		return gradients
	}
	s.WithTF32(func() {
		gradients = s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
			all := l.group.Stack(s, own.To(s, tensor.Float32), b.first, len(b.whole.labels))
			processes := float64(l.group.Size())
			unit := all.Unit(s)
			spread := unit.Sub(s, unit.Mean(s, 0)).Square(s).Sum(s).Over(s, float64(all.Size(0))*processes)

			all.SetTrainable(s, true)
			if l.head.shard != nil {
				l.head.shard.Random = seeded.Random(l.settings.Seed+uint64(l.head.shard.First), l.stage.name+" classes", step)
			}
			part := l.head.loss.Forward(s, all, b.whole.labels)
			if l.head.shard == nil && l.group != nil { // every process has computed the whole
				part = part.Over(s, processes)
			}
			part.Backward(s)
			l.meter.add(s, []string{"recognition", totalFigure, spreadFigure}, asVector(s, part, part, spread))
			return l.group.AllReduce(s, all.Grad(s))
		})
	})
	return gradients
}
