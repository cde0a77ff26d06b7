package tensor

import (
	"math"

	"github.com/sugarme/gotch/libtch"
)

func (s *Scope) unary(call func(*libtch.Ctensor, libtch.Ctensor), t Tensor) Tensor {
	return s.op(func(out *libtch.Ctensor) { call(out, t.c()) })
}

func (s *Scope) binary(call func(*libtch.Ctensor, libtch.Ctensor, libtch.Ctensor), t, u Tensor) Tensor {
	return s.op(func(out *libtch.Ctensor) { call(out, t.c(), u.c()) })
}

func (s *Scope) scalar(call func(*libtch.Ctensor, libtch.Ctensor, libtch.Cscalar), t Tensor, v float64) Tensor {
	value := libtch.AtsFloat(v)
	defer libtch.AtsFree(value)
	return s.op(func(out *libtch.Ctensor) { call(out, t.c(), value) })
}

// Add is t + u.
func (t Tensor) Add(s *Scope, u Tensor) Tensor { return s.binary(libtch.AtgAdd, t, u) }

// Sub is t − u.
func (t Tensor) Sub(s *Scope, u Tensor) Tensor { return s.binary(libtch.AtgSub, t, u) }

// Mul is t × u, element by element.
func (t Tensor) Mul(s *Scope, u Tensor) Tensor { return s.binary(libtch.AtgMul, t, u) }

// Div is t / u.
func (t Tensor) Div(s *Scope, u Tensor) Tensor { return s.binary(libtch.AtgDiv, t, u) }

// Equal is true where t equals u.
func (t Tensor) Equal(s *Scope, u Tensor) Tensor { return s.binary(libtch.AtgEqTensor, t, u) }

// Greater is true where t > u.
func (t Tensor) Greater(s *Scope, u Tensor) Tensor { return s.binary(libtch.AtgGtTensor, t, u) }

// Maximum is the larger of t and u, element by element.
func (t Tensor) Maximum(s *Scope, u Tensor) Tensor { return s.binary(libtch.AtgMaximum, t, u) }

// Minimum is the smaller of t and u, element by element.
func (t Tensor) Minimum(s *Scope, u Tensor) Tensor { return s.binary(libtch.AtgMinimum, t, u) }

// Raised is t to the power of u, element by element.
func (t Tensor) Raised(s *Scope, u Tensor) Tensor { return s.binary(libtch.AtgPow, t, u) }

// MatMul is the matrix product over the last two axes.
func (t Tensor) MatMul(s *Scope, u Tensor) Tensor { return s.binary(libtch.AtgMatmul, t, u) }

// PlusProduct is keep·t + times·u·v, for batches of matrices.
func (t Tensor) PlusProduct(s *Scope, keep, times float64, u, v Tensor) Tensor {
	beta, alpha := libtch.AtsFloat(keep), libtch.AtsFloat(times)
	defer libtch.AtsFree(beta)
	defer libtch.AtsFree(alpha)
	return s.op(func(out *libtch.Ctensor) { libtch.AtgBaddbmm(out, t.c(), u.c(), v.c(), beta, alpha) })
}

// Plus is t + v.
func (t Tensor) Plus(s *Scope, v float64) Tensor { return s.scalar(libtch.AtgAddScalar, t, v) }

// Times is t × v.
func (t Tensor) Times(s *Scope, v float64) Tensor { return s.scalar(libtch.AtgMulScalar, t, v) }

// Over is t / v.
func (t Tensor) Over(s *Scope, v float64) Tensor { return s.scalar(libtch.AtgDivScalar, t, v) }

// Power is t to the power of v.
func (t Tensor) Power(s *Scope, v float64) Tensor { return s.scalar(libtch.AtgPowTensorScalar, t, v) }

// AtLeast is max(t, v).
func (t Tensor) AtLeast(s *Scope, v float64) Tensor { return s.scalar(libtch.AtgClampMin, t, v) }

// AtMost is min(t, v).
func (t Tensor) AtMost(s *Scope, v float64) Tensor { return s.scalar(libtch.AtgClampMax, t, v) }

// Above is true where t > v.
func (t Tensor) Above(s *Scope, v float64) Tensor { return s.scalar(libtch.AtgGt, t, v) }

// Abs is |t|.
func (t Tensor) Abs(s *Scope) Tensor { return s.unary(libtch.AtgAbs, t) }

// Sqrt is √t; its gradient at 0 is infinite.
func (t Tensor) Sqrt(s *Scope) Tensor { return s.unary(libtch.AtgSqrt, t) }

// Exp is eᵗ.
func (t Tensor) Exp(s *Scope) Tensor { return s.unary(libtch.AtgExp, t) }

// Log is the natural logarithm.
func (t Tensor) Log(s *Scope) Tensor { return s.unary(libtch.AtgLog, t) }

// Cos is the cosine.
func (t Tensor) Cos(s *Scope) Tensor { return s.unary(libtch.AtgCos, t) }

// Acos is the inverse cosine.
func (t Tensor) Acos(s *Scope) Tensor { return s.unary(libtch.AtgAcos, t) }

// Tanh is the hyperbolic tangent.
func (t Tensor) Tanh(s *Scope) Tensor { return s.unary(libtch.AtgTanh, t) }

// Floor rounds down.
func (t Tensor) Floor(s *Scope) Tensor { return s.unary(libtch.AtgFloor, t) }

// ReLU is max(t, 0).
func (t Tensor) ReLU(s *Scope) Tensor { return s.unary(libtch.AtgRelu, t) }

// Neg is −t.
func (t Tensor) Neg(s *Scope) Tensor { return s.unary(libtch.AtgNeg, t) }

// Sin is the sine.
func (t Tensor) Sin(s *Scope) Tensor { return s.unary(libtch.AtgSin, t) }

// Erf is the error function.
func (t Tensor) Erf(s *Scope) Tensor { return s.unary(libtch.AtgErf, t) }

// Sigmoid is 1 / (1 + e⁻ᵗ).
func (t Tensor) Sigmoid(s *Scope) Tensor { return s.unary(libtch.AtgSigmoid, t) }

// Softplus is log(1 + eᵗ).
func (t Tensor) Softplus(s *Scope) Tensor { return s.unary(libtch.AtgSoftplus, t) }

// HardSwish is t × min(max(t/6 + ½, 0), 1).
func (t Tensor) HardSwish(s *Scope) Tensor { return s.unary(libtch.AtgHardswish, t) }

// IsNaN is true where t is not a number.
func (t Tensor) IsNaN(s *Scope) Tensor { return s.unary(libtch.AtgIsnan, t) }

// Not is true where t is zero or false.
func (t Tensor) Not(s *Scope) Tensor { return s.unary(libtch.AtgLogicalNot, t) }

// GELU is t times the normal distribution's share below t.
func (t Tensor) GELU(s *Scope) Tensor {
	if s.tracing { // ONNX's opset 17 has no such operator
		return t.Mul(s, t.Over(s, math.Sqrt2).Erf(s).Plus(s, 1)).Times(s, 0.5)
	}
	return s.op(func(out *libtch.Ctensor) { libtch.AtgGelu(out, t.c(), "none") })
}

// ZerosLike has t's shape and layout, and holds zeros.
func (t Tensor) ZerosLike(s *Scope) Tensor { return s.unary(libtch.AtgZerosLike, t) }

// OnesLike holds a one for each finite value of t. LibTorch's own operator would bake the device into a trace.
func (t Tensor) OnesLike(s *Scope) Tensor { return t.Detach(s).Times(s, 0).Plus(s, 1) }

// Square is t × t.
func (t Tensor) Square(s *Scope) Tensor { return t.Mul(s, t) }

// Clamp limits t to [low, high].
func (t Tensor) Clamp(s *Scope, low, high float64) Tensor {
	least, most := libtch.AtsFloat(low), libtch.AtsFloat(high)
	defer libtch.AtsFree(least)
	defer libtch.AtsFree(most)
	return s.op(func(out *libtch.Ctensor) { libtch.AtgClamp(out, t.c(), least, most) })
}

// ClampInPlace is Clamp for a tensor that nothing else reads, and that needs no gradient.
func (t Tensor) ClampInPlace(s *Scope, low, high float64) {
	least, most := libtch.AtsFloat(low), libtch.AtsFloat(high)
	defer libtch.AtsFree(least)
	defer libtch.AtsFree(most)
	s.Release(s.op(func(out *libtch.Ctensor) { libtch.AtgClamp_(out, t.c(), least, most) }))
}

// Where is t where condition holds, and otherwise elsewhere.
func (t Tensor) Where(s *Scope, condition, otherwise Tensor) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgWhereSelf(out, condition.c(), t.c(), otherwise.c()) })
}

// To converts the elements. It returns t itself if they already have that type.
func (t Tensor) To(s *Scope, dtype DType) Tensor {
	if t.DType() == dtype {
		return t
	}
	return s.op(func(out *libtch.Ctensor) { libtch.AtgToDtype(out, t.c(), int32(dtype), 0, 0) })
}
