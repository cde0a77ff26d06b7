package tensor

import "github.com/sugarme/gotch/libtch"

const sameType = -1

// Sum adds along axes, which stay with size 1. With none it adds everything into a scalar.
func (t Tensor) Sum(s *Scope, axes ...int) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgSumDimIntlist(out, t.c(), list(axes...), len(axes), flag(len(axes) > 0), sameType)
	})
}

// Mean averages as Sum adds.
func (t Tensor) Mean(s *Scope, axes ...int) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgMeanDim(out, t.c(), list(axes...), len(axes), flag(len(axes) > 0), sameType)
	})
}

// Max is the largest value along an axis, which stays with size 1.
func (t Tensor) Max(s *Scope, axis int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgAmax(out, t.c(), list(axis), 1, 1) })
}

// LogSumExp is log Σ exp along an axis, which stays with size 1.
func (t Tensor) LogSumExp(s *Scope, axis int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgLogsumexp(out, t.c(), list(axis), 1, 1) })
}

// RunningSum is the cumulative sum along an axis.
func (t Tensor) RunningSum(s *Scope, axis int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgCumsum(out, t.c(), int64(axis), int32(t.DType())) })
}

// Norm is the Euclidean length along an axis, which stays with size 1. Its gradient at zero is zero.
func (t Tensor) Norm(s *Scope, axis int) Tensor {
	return s.scalar(func(out *libtch.Ctensor, x libtch.Ctensor, power libtch.Cscalar) {
		libtch.AtgNormScalaroptDim(out, x, power, list(axis), 1, 1)
	}, t, 2)
}

// Unit scales the vectors along the last axis to length 1, in float32. A zero vector stays zero.
func (t Tensor) Unit(s *Scope) Tensor {
	return s.Nested(func(s *Scope) Tensor {
		x := t.To(s, Float32)
		return x.Div(s, x.Norm(s, -1).AtLeast(s, 1e-12))
	})
}

// CrossEntropy is the mean negative log-likelihood of labels [N] under logits t [N, classes].
func (t Tensor) CrossEntropy(s *Scope, labels Tensor) Tensor {
	const mean, ignoredLabel = 1, -100
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgCrossEntropyLoss(out, t.c(), labels.c(), nil, mean, ignoredLabel, 0)
	})
}

// Eigen decomposes symmetric matrices into ascending eigenvalues, and eigenvectors in columns.
func (t Tensor) Eigen(s *Scope) (values, vectors Tensor) {
	s.enter()
	var out [2]libtch.Ctensor
	libtch.AtgLinalgEigh(&out[0], t.c(), "L")
	check()
	return s.own(out[0]), s.own(out[1])
}
