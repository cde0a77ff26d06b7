package loss

import (
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

func init() { Table.Add("distil", Kind{NeedsTeacher: true, New: newDistil}) }

// distil is one less the cosine of each face with the teacher's vector of its photo.
type distil struct{ teacher [][]float32 }

func newDistil(_ nn.Builder, spec Spec) Loss {
	if spec.Anchors == nil {
		tensor.Fail("the loss distil needs a teacher")
	}
	return distil{spec.Anchors.Vectors}
}

func (d distil) Forward(s *tensor.Scope, features tensor.Tensor, photos []int) tensor.Tensor {
	var rows []float32
	for _, photo := range photos {
		rows = append(rows, d.teacher[photo]...)
	}
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		teacher := s.Floats(rows, len(photos), features.Size(1))
		return features.Unit(s).Mul(s, teacher).Sum(s, 1).Mean(s).Neg(s).Plus(s, 1)
	})
}
