package iagg

import (
	"math"

	"github.com/gridface/gridface/tensor"
)

// Section 4's special cases of the unit, which learn nothing and serve as baselines.
// Each maps the frames [n, d] of one set to a point [d·d], between which the paper's distance is Euclidean.

// LogCovariance is Eq. 9 and 11, for the Log-Euclidean distance of Eq. 10. With fewer frames than features
// the covariance is singular, so ridge is added to its eigenvalues.
func LogCovariance(s *tensor.Scope, frames tensor.Tensor, ridge float64) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		covariance := PoolOuterProducts(s, MinusMean(s, frames.To(s, tensor.Float64)).Unsqueeze(s, 0), 1)
		values, vectors := covariance.Eigen(s)
		logarithms := values.AtLeast(s, 0).Plus(s, ridge).Log(s).Unsqueeze(s, -2)
		return vectors.Mul(s, logarithms).MatMul(s, vectors.T(s)).Reshape(s, -1).To(s, tensor.Float32)
	})
}

// GrassmannPoint is YYᵀ/√2 for the q leading directions Y of Eq. 12, for the projection distance of Eq. 13.
// It keeps fewer directions if the frames span fewer.
func GrassmannPoint(s *tensor.Scope, frames tensor.Tensor, q int) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		d := frames.Size(1)
		values, vectors := PoolOuterProducts(s, frames.To(s, tensor.Float64).Unsqueeze(s, 0), 1).Eigen(s)
		spanned := values.Div(s, values.Max(s, -1)).Above(s, 1e-10).To(s, tensor.Float64).Unsqueeze(s, -2)
		basis := vectors.Mul(s, spanned).Slice(s, -1, max(d-q, 0), d)
		return basis.MatMul(s, basis.T(s)).Over(s, math.Sqrt2).Reshape(s, -1).To(s, tensor.Float32)
	})
}
