package train

import (
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/tensor"
)

// head is what a stage puts on top of the model, and drops at its end.
type head struct {
	loss       loss.Loss      // nil in a stage without recognition
	classifier []tensor.Named // the loss's parameters
	decoder    nn.Layer       // only in a stage that decodes
	weights    nn.Weights

	// Each process holds some rows of a margin loss's class centres. Checkpoints hold all, whatever the number of processes.
	shard *loss.Shard // nil if the head is whole in every process
	group *cluster.Group
}

func (h *head) build(s *tensor.Scope, m *model.Model, c *config.Settings, lesson lesson) {
	st := lesson.stage
	s.Seed(seeded.Random(c.Seed, st.name+" head", 0).Uint64())
	b := h.weights.Builder(s, nil)
	switch {
	case lesson.ownClassifier:
		h.loss = loss.Softmax{Classifier: m.Classifier}
		h.classifier = m.Weights.Parameters(model.Classifier)
	case st.recognises:
		spec := loss.Spec{Settings: c.Loss, Features: m.Card.Backbone.Features, Classes: lesson.classes, Anchors: lesson.anchors}
		if st.input.sets {
			spec.Features = m.Size()
		}
		spec.NewCentres = func() (tensor.Tensor, *loss.Shard) {
			return h.newCentres(b.At(model.Classifier), spec, c.Seed, st.name)
		}
		h.loss = loss.Table.Get(st.loss).New(b.At(model.Classifier), spec)
		h.classifier = h.weights.Parameters(model.Classifier)
	case st.decodes:
		h.decoder = m.Aggregator.(*iagg.Paper).NewDecoder(b.At(decoderModule))
	}
}

// newCentres draws them in seeded blocks, so that a class starts alike in whichever process it falls.
func (h *head) newCentres(b nn.Builder, spec loss.Spec, seed uint64, stageName string) (tensor.Tensor, *loss.Shard) {
	const block = 4096
	if spec.Classes < h.group.Size() {
		tensor.Fail("%d people are too few for %d processes", spec.Classes, h.group.Size())
	}
	first, end := h.group.Share(spec.Classes)
	h.shard = &loss.Shard{First: first, Sample: spec.Settings.Sample, Stack: func(s *tensor.Scope, row tensor.Tensor) tensor.Tensor {
		return h.group.Stack(s, row, h.group.Rank(), h.group.Size())
	}}
	draw := func(s *tensor.Scope, _ []int) tensor.Tensor {
		var blocks []tensor.Tensor
		for start := first / block * block; start < end; start += block {
			s.Seed(seeded.Random(seed, stageName+" centres", start).Uint64())
			blocks = append(blocks, s.Nested(func(s *tensor.Scope) tensor.Tensor {
				return nn.Normal(0.01)(s, []int{block, spec.Features}).Slice(s, 0, max(first-start, 0), end-start)
			}))
		}
		return tensor.Concat(s, 0, blocks...)
	}
	return b.Parameter("weight", draw, end-first, spec.Features), h.shard
}

// isSharded is true for the centres, and for the optimiser's state of them.
func (h *head) isSharded(name string) bool {
	return h.shard != nil && (name == model.Classifier+".weight" || strings.HasPrefix(name, model.Classifier+".weight."))
}

// gather gives the leader every process's rows.
func (h *head) gather(own tensor.Array) (tensor.Array, error) {
	bytes, err := h.group.Gather(own.Bytes)
	columns := own.Shape[1]
	return tensor.Array{DType: own.DType, Shape: []int{len(bytes) / own.DType.Size() / columns, columns}, Bytes: bytes}, err
}

// ownRows is the inverse of gather.
func (h *head) ownRows(whole tensor.Array) tensor.Array {
	first, end := h.group.Share(whole.Shape[0])
	return tensor.Array{DType: whole.DType, Shape: []int{end - first, whole.Shape[1]}, Bytes: rows(whole.Bytes, whole.Shape[0], first, end)}
}
