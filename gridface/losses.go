package gridface

import "github.com/gridface/gridface/tensor"

// corner selects one corner of every cell from Homographies.Corners, as [N, 2, n, n].
func corner(s *tensor.Scope, corners tensor.Tensor, bottom, right int) tensor.Tensor {
	return corners.Select(s, 5, right).Select(s, 3, bottom)
}

// DeformationLoss is Eq. 4: the distances between all the images of each corner, over the number of corners.
func DeformationLoss(s *tensor.Scope, corners tensor.Tensor) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		faces, n := corners.Size(0), corners.Size(2)
		// The first of two neighbouring cells along an axis meets the second with its far side.
		first := func(t tensor.Tensor, axis int) tensor.Tensor { return t.Slice(s, axis, 0, n-1).Slice(s, axis+1, 1, 2) }
		second := func(t tensor.Tensor, axis int) tensor.Tensor { return t.Slice(s, axis, 1, n).Slice(s, axis+1, 0, 1) }
		apart := func(u, v tensor.Tensor) tensor.Tensor { return u.Sub(s, v).Norm(s, 1).Sum(s) }

		const rows, columns = 2, 4
		above, below := first(corners, rows), second(corners, rows)
		total := apart(above, below).
			Add(s, apart(first(corners, columns), second(corners, columns))).
			Add(s, apart(first(above, columns), second(below, columns))).
			Add(s, apart(second(above, columns), first(below, columns)))
		return total.Over(s, float64(faces*(n+1)*(n+1)))
	})
}

// UndoLoss is not in the paper. Training distorts each crop in a known way, so we know where the corners should
// land to undo that: targets is [N, 2, n+1, n+1]. The loss is their mean absolute error.
func UndoLoss(s *tensor.Scope, corners, targets tensor.Tensor) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		byCell := targets.Windows(s, 2, 2).Windows(s, 3, 2).Permute(s, 0, 1, 2, 4, 3, 5)
		return corners.Sub(s, byCell).Abs(s).Mean(s)
	})
}

// Coverage is the mean share of the original image that the cells read. Mirrored cells count like any other.
// It is 1 for the identity, and near 0 once the warp has collapsed.
func Coverage(s *tensor.Scope, corners tensor.Tensor) tensor.Tensor {
	return s.With(tensor.Inference, func(s *tensor.Scope) tensor.Tensor {
		inside := corners.Clamp(s, 0, 1)
		falling := corner(s, inside, 1, 1).Sub(s, corner(s, inside, 0, 0))
		rising := corner(s, inside, 0, 1).Sub(s, corner(s, inside, 1, 0))
		// A quadrilateral's area is half the cross product of its diagonals.
		cross := rising.Select(s, 1, 0).Mul(s, falling.Select(s, 1, 1)).Sub(s, rising.Select(s, 1, 1).Mul(s, falling.Select(s, 1, 0)))
		return cross.Abs(s).Sum(s).Over(s, float64(2*corners.Size(0)))
	})
}
