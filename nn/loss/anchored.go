package loss

import (
	"cmp"
	"slices"

	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

func init() {
	Table.Add("anchored", Kind{NeedsPairs: true, NeedsAnchors: true, New: newAnchored})
}

// Anchors describe each training photo, as the model that is fine-tuned sees it.
type Anchors struct {
	Vectors [][]float32 // of unit length
	People  []int
	IsKnown []bool // that model already gets the photo right
}

// AnchorLabel is the label of a face for the anchored loss: its photo's place among the anchors, and whether it was covered.
func AnchorLabel(photo int, isCovered bool) int {
	if isCovered {
		return 2*photo + 1
	}
	return 2 * photo
}

// anchored is the contrastive loss against the anchors of all other photos, so that the space of vectors cannot drift.
// A second term holds the photos that were already right where they are.
type anchored struct {
	scale, hold             float64
	vectors, people, places tensor.Tensor
	isKnown                 []bool
}

func newAnchored(b nn.Builder, spec Spec) Loss {
	a := spec.Anchors
	if a == nil {
		tensor.Fail("the loss anchored is for fine-tuning a model on photos")
	}
	people, places := make([]float32, len(a.People)), make([]float32, len(a.People))
	for i, person := range a.People {
		people[i], places[i] = float32(person), float32(i)
	}
	return anchored{
		scale: cmp.Or(spec.Settings.Scale, 16), hold: spec.Settings.Hold, isKnown: a.IsKnown,
		vectors: b.Constant("vectors", slices.Concat(a.Vectors...), len(a.Vectors), spec.Features),
		people:  b.Constant("people", people, len(people)), places: b.Constant("places", places, len(places)),
	}
}

func (a anchored) Forward(s *tensor.Scope, features tensor.Tensor, labels []int) tensor.Tensor {
	const excluded, ifCovered = 1e4, 0.3
	photos, holds := make([]int, len(labels)), make([]float32, len(labels))
	known := 0
	for i, label := range labels {
		photos[i] = label / 2
		if a.isKnown[photos[i]] {
			holds[i] = []float32{1, ifCovered}[label%2]
			known++
		}
	}
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		own := s.Ints(photos)
		shares := func(values tensor.Tensor) tensor.Tensor {
			return values.Take(s, 0, own).Unsqueeze(s, 1).Equal(s, values).To(s, tensor.Float32)
		}
		isSamePerson, isItself := shares(a.people), shares(a.places)
		isPositive := isSamePerson.Sub(s, isItself)
		scores := features.Unit(s).MatMul(s, a.vectors.T(s))

		logits := scores.Times(s, a.scale)
		negatives := logits.Sub(s, isSamePerson.Times(s, excluded)).LogSumExp(s, 1)
		byFace := negatives.Sub(s, logits).Softplus(s).Mul(s, isPositive).Sum(s, 1).Div(s, isPositive.Sum(s, 1).AtLeast(s, 1))

		drifts := scores.Gather(s, 1, own.Unsqueeze(s, 1)).Times(s, -1).Plus(s, 1)
		drift := drifts.Mul(s, s.Floats(holds, len(holds), 1)).Sum(s).Over(s, float64(max(known, 1)))
		return byFace.Mean(s).Add(s, drift.Times(s, a.hold))
	})
}
