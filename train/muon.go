package train

import (
	"math"

	"github.com/gridface/gridface/tensor"
)

// muon moves each weight matrix along the orthogonal matrix nearest to its momentum (Jordan et al. 2024), so that weak
// directions learn as quickly as strong ones. The step has the size of AdamW's, as in Liu et al. 2025.
func muon(s *tensor.Scope, weights, velocities []tensor.Tensor, u tensor.Update) {
	for i, weight := range weights {
		s.In(tensor.Inference, func(s *tensor.Scope) {
			gradient := weight.TakeGrad(s)
			if !gradient.Defined() {
				return
			}
			velocities[i].Assign(s, velocities[i].Times(s, u.Momentum).Add(s, gradient))
			direction := velocities[i].Times(s, u.Momentum).Add(s, gradient).Flatten(s, 1, -1)
			size := 0.2 * math.Sqrt(float64(max(direction.Size(0), direction.Size(1))))
			weight.Assign(s, weight.Times(s, 1-u.Rate*u.Decay).Sub(s, orthogonalise(s, direction, u.Rate*size).ReshapeAs(s, weight)))
		})
	}
}

// orthogonalise pushes all singular values towards size, by Newton–Schulz iterations. They work on the small Gram
// matrix, so that only the first and the last product see the long side.
func orthogonalise(s *tensor.Scope, x tensor.Tensor, size float64) tensor.Tensor {
	if x.Size(0) > x.Size(1) {
		return orthogonalise(s, x.T(s), size).T(s)
	}
	const iterations, a, b, c = 4, 3.4445, -4.7750, 2.0315
	x = x.Div(s, x.Square(s).Sum(s).Sqrt(s).AtLeast(s, 1e-12))
	gram := x.MatMul(s, x.T(s))
	// This bounds the largest singular value more tightly than the first scaling did, which saves an iteration.
	bound := gram.Square(s).Sum(s).Sqrt(s).AtLeast(s, 1e-12)
	gram = gram.Div(s, bound)
	identity := s.Identity(x.Size(0))
	var product tensor.Tensor
	for i := range iterations {
		factor := identity.Times(s, a).Add(s, gram.Times(s, b)).Add(s, gram.MatMul(s, gram).Times(s, c))
		if i == 0 {
			product = factor.Div(s, bound.Sqrt(s))
		} else {
			product = factor.MatMul(s, product)
		}
		if i < iterations-1 {
			gram = factor.MatMul(s, gram).MatMul(s, factor)
		}
	}
	return product.Times(s, size).MatMul(s, x)
}
