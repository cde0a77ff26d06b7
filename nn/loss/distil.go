package loss

import (
	"cmp"
	"os"

	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

func init() { Table.Add("distil", Kind{NeedsTeacher: true, New: newDistil}) }

// distil pulls each face to the teacher's vector of its photo, and makes it rank the batch's vectors as that one does.
type distil struct {
	scale   float64
	teacher [][]float32
}

func newDistil(_ nn.Builder, spec Spec) Loss {
	if spec.Anchors == nil {
		tensor.Fail("the loss distil needs a teacher")
	}
	return distil{cmp.Or(spec.Settings.Scale, 16), spec.Anchors.Vectors}
}

func (d distil) Forward(s *tensor.Scope, features tensor.Tensor, photos []int) tensor.Tensor {
	var rows []float32
	for _, photo := range photos {
		rows = append(rows, d.teacher[photo]...)
	}
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		student, teacher := features.Unit(s), s.Floats(rows, len(photos), features.Size(1))
		distances := student.Mul(s, teacher).Sum(s, 1).Neg(s).Plus(s, 1)
		if os.Getenv("COS") != "" {
			return distances.Mean(s)
		}
		logits := student.MatMul(s, teacher.T(s)).Times(s, d.scale)
		wanted := teacher.MatMul(s, teacher.T(s)).Times(s, d.scale).Softmax(s, 1)
		crossEntropies := logits.LogSumExp(s, 1).Sub(s, logits).Mul(s, wanted).Sum(s, 1)
		return distances.Add(s, crossEntropies).Mean(s)
	})
}
