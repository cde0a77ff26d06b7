package model

import (
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/tensor"
)

// Stream aggregates one set of any length, holding only a part of its frames at a time.
type Stream struct {
	model       *Model
	total, done int
	first       []float32
	varied      bool
	waiting     [][]float32
	summary     []float64
	keepWeights bool
	weights     []float32
}

// NewStream expects about total frames; only groups in time depend on that number.
// With keepWeights, memory grows by four bytes a frame.
func (m *Model) NewStream(total int, keepWeights bool) *Stream {
	return &Stream{model: m, total: total, keepWeights: keepWeights}
}

// Add takes the features of the next frames.
func (st *Stream) Add(frames ...[]float32) error {
	window := st.model.Aggregator.Traits().Window
	for _, frame := range frames {
		st.waiting = append(st.waiting, frame)
		if len(st.waiting) == PartFrames/window*window {
			if err := st.summarise(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (st *Stream) summarise() error {
	if len(st.waiting) == 0 {
		return nil
	}
	if st.first == nil {
		st.first = st.waiting[0]
	}
	st.varied = st.varied || differFrom(st.first, st.waiting)
	return tensor.Run(st.model.Device, tensor.Inference, func(s *tensor.Scope) {
		part := iagg.Part(s, Matrix(s, st.waiting), st.done, st.total)
		sums := st.model.Aggregator.Summarise(s, part).Floats(s)
		if st.summary == nil {
			st.summary = make([]float64, len(sums))
		}
		for i, sum := range sums {
			st.summary[i] += float64(sum)
		}
		if st.keepWeights {
			st.weights = append(st.weights, st.model.Aggregator.Weigh(s, part).Floats(s)...)
		}
		st.done += len(st.waiting)
		st.waiting = nil
	})
}

// Finish gives the set's vector.
func (st *Stream) Finish() (result Pooled, err error) {
	if err := st.summarise(); err != nil {
		return result, err
	}
	if fault := st.model.checkSet(st.done, st.varied); fault != nil {
		return Pooled{Err: fault}, nil //nolint:nilerr // the fault is this set's result, and other sets go on
	}
	summary := make([]float32, len(st.summary))
	for i, sum := range st.summary {
		summary[i] = float32(sum)
	}
	err = tensor.Run(st.model.Device, tensor.Inference, func(s *tensor.Scope) {
		result.Vector = finiteRows(s, st.model.Aggregator.Finish(s, s.Floats(summary, 1, len(summary))).Unit(s))[0]
	})
	result.Weights = shares(st.weights)
	return result, err
}
