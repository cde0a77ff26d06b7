package iagg

import "github.com/gridface/gridface/tensor"

// The layers of the aggregation unit (section 3.2). Frames are rows here, where the paper has columns.

// MinusMean is Eq. 1, on frames [..., n, d].
func MinusMean(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.Sub(s, x.Mean(s, -2)) }

// TransposeFullyConnected is Eq. 2: it combines n frames into q vectors [..., q, d], with w [n, q] and b [d, q].
func TransposeFullyConnected(s *tensor.Scope, x, w, b tensor.Tensor) tensor.Tensor {
	return x.T(s).MatMul(s, w).Add(s, b).T(s)
}

// PoolOuterProducts is Eq. 3 and 4: the mean outer product in each of t consecutive groups of the vectors
// y [B, q, d], as [B, t, d, d]. One matrix product does both, so the q outer products never exist.
func PoolOuterProducts(s *tensor.Scope, y tensor.Tensor, t int) tensor.Tensor {
	perGroup := y.Size(1) / t
	groups := y.Reshape(s, -1, t, perGroup, y.Size(2))
	return groups.T(s).MatMul(s, groups).Over(s, float64(perGroup))
}

// Unit is A = {W, b, q, t}, from frames [B, n, d] to matrices [B, t, d, d].
func Unit(s *tensor.Scope, x, w, b tensor.Tensor, t int) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		return PoolOuterProducts(s, TransposeFullyConnected(s, MinusMean(s, x), w, b), t)
	})
}
