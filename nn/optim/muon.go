package optim

import (
	"math"

	"github.com/gridface/gridface/tensor"
)

// muon gives, for each weight matrix, the orthogonal matrix nearest to its momentum (Jordan et al. 2024), so that weak
// directions learn as quickly as strong ones. It has the size of AdamW's step, as in Liu et al. 2025.
// It updates the velocities, and overwrites the gradients.
func muon(s *tensor.Scope, gradients, velocities []tensor.Tensor, momentum float64, peers Peers) []tensor.Tensor {
	tensor.ScaleAll(s, velocities, momentum)
	tensor.AddAll(s, velocities, gradients, 1)
	tensor.AddAll(s, gradients, velocities, momentum) // Nesterov's look ahead
	if peers.Size() == 1 {
		return orthogonalised(s, gradients)
	}
	return orthogonalisedTogether(s, gradients, peers)
}

func orthogonalised(s *tensor.Scope, gradients []tensor.Tensor) []tensor.Tensor {
	directions := make([]tensor.Tensor, len(gradients))
	stacks := stackByShape(s, gradients)
	for _, members := range groupBy(len(stacks), func(i int) int { return paddedSide(s, stacks[i].rows()) }) {
		together := pick(stacks, members)
		for i, factors := range orthogonalisers(s, together) {
			together[i].unstack(s, factors, directions)
		}
	}
	return directions
}

// stack holds the gradients of one shape as wide matrices, so that they share their launches.
type stack struct {
	places     []int         // in the list of gradients
	shape      []int         // of each, with channels last
	matrices   tensor.Tensor // [count, rows, columns]
	transposed bool
}

func (k stack) rows() int { return k.matrices.Size(1) }

func stackByShape(s *tensor.Scope, gradients []tensor.Tensor) (stacks []stack) {
	shapeOf := func(i int) (shape [8]int) {
		copy(shape[:], gradients[i].Shape())
		return shape
	}
	for _, places := range groupBy(len(gradients), shapeOf) {
		k, parts := stack{places: places}, pick(gradients, places)
		for i, part := range parts {
			if len(part.Shape()) == 4 {
				part = part.Permute(s, 0, 2, 3, 1) // the order of the columns does not matter, and this one needs no copy
			}
			k.shape = part.Shape()
			parts[i] = part.Flatten(s, 1, -1).Unsqueeze(s, 0)
		}
		k.matrices = joined(s, parts)
		k.transposed = k.matrices.Size(1) > k.matrices.Size(2)
		if k.transposed {
			k.matrices = k.matrices.T(s)
		}
		stacks = append(stacks, k)
	}
	return stacks
}

// unstack multiplies each matrix by its factor, and puts the result into its place in directions.
func (k stack) unstack(s *tensor.Scope, factors tensor.Tensor, directions []tensor.Tensor) {
	size := 0.2 * math.Sqrt(float64(k.matrices.Size(2)))
	left, right := factors.Times(s, size), k.matrices
	if k.transposed {
		left, right = right.T(s), left.T(s)
	}
	products := left.MatMul(s, right)
	for i, place := range k.places {
		directions[place] = products.Select(s, 0, i).Reshape(s, k.shape...)
		if len(k.shape) == 4 {
			directions[place] = directions[place].Permute(s, 0, 3, 1, 2)
		}
	}
}

// paddedSide is the size at which a Gram matrix is iterated. On a GPU, zeros cost less than launches.
func paddedSide(s *tensor.Scope, rows int) int {
	const step = 256
	if s.Device() == tensor.CPU {
		return rows
	}
	return (rows + step - 1) / step * step
}

// orthogonalisers gives, for each stack, the matrices F for which F·X has all its singular values near 1.
func orthogonalisers(s *tensor.Scope, stacks []stack) []tensor.Tensor {
	count, side := 0, 0
	for _, k := range stacks {
		count, side = count+len(k.places), max(side, k.rows())
	}
	corners := func(padded tensor.Tensor) (views []tensor.Tensor) {
		first := 0
		for _, k := range stacks {
			views = append(views, padded.Slice(s, 0, first, first+len(k.places)).Slice(s, 1, 0, k.rows()).Slice(s, 2, 0, k.rows()))
			first += len(k.places)
		}
		return views
	}
	grams := s.Zeros(count, side, side)
	for i, corner := range corners(grams) {
		corner.Overwrite(s, stacks[i].matrices.MatMul(s, stacks[i].matrices.T(s)))
	}
	return corners(s.Nested(func(s *tensor.Scope) tensor.Tensor { return newtonSchulz(s, grams) }))
}

// newtonSchulz iterates on the small Gram matrices X·Xᵀ, so that only the first and the last product see the long side.
func newtonSchulz(s *tensor.Scope, grams tensor.Tensor) tensor.Tensor {
	const iterations, a, b, c = 4, 3.4445, -4.7750, 2.0315
	// This bounds the largest singular value more tightly than X's own norm would, which saves an iteration.
	bounds := grams.Flatten(s, 1, 2).To(s, tensor.Float64).Norm(s, 1).AtLeast(s, 1e-30).To(s, tensor.Float32).Unsqueeze(s, 2)
	grams = grams.Div(s, bounds)
	diagonal := s.Identity(grams.Size(1)).Times(s, a)
	var product tensor.Tensor
	for i := range iterations {
		factor := grams.PlusProduct(s, b, c, grams, grams).Add(s, diagonal)
		if i == 0 {
			product = factor.Div(s, bounds.Sqrt(s))
		} else {
			product = factor.MatMul(s, product)
		}
		if i < iterations-1 {
			grams = factor.MatMul(s, grams).MatMul(s, factor)
		}
	}
	return product
}

func joined(s *tensor.Scope, parts []tensor.Tensor) tensor.Tensor {
	if len(parts) == 1 {
		return parts[0]
	}
	return tensor.Concat(s, 0, parts...)
}

// groupBy sorts 0 … count−1 into groups with equal keys, in the order of their first members.
func groupBy[K comparable](count int, keyOf func(i int) K) (groups [][]int) {
	places := map[K]int{}
	for i := range count {
		key := keyOf(i)
		if _, known := places[key]; !known {
			places[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], i)
	}
	return groups
}

func pick[T any](values []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = values[place]
	}
	return picked
}
