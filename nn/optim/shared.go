package optim

import (
	"cmp"
	"slices"

	"github.com/gridface/gridface/tensor"
)

// Peers are the processes of a job, which have the same gradients and take the same steps.
type Peers interface {
	Rank() int
	Size() int
	AllReduce(s *tensor.Scope, t tensor.Tensor) tensor.Tensor
}

// orthogonalisedTogether has each process take some of the matrices. One sum then gives all of them every result.
func orthogonalisedTogether(s *tensor.Scope, gradients []tensor.Tensor, peers Peers) []tensor.Tensor {
	sizes := make([]int, len(gradients))
	total := 0
	for i, gradient := range gradients {
		sizes[i] = tensor.Elements(gradient.Shape())
		total += sizes[i]
	}
	placesIn := func(flat tensor.Tensor) []tensor.Tensor {
		parts := flat.Split(s, 0, sizes)
		for i, part := range parts {
			parts[i] = laidOutLike(s, part, gradients[i].Shape())
		}
		return parts
	}
	own := deal(gradients, peers.Size())[peers.Rank()]
	flat := s.Zeros(total)
	places := placesIn(flat)
	for i, direction := range orthogonalised(s, pick(gradients, own)) {
		places[own[i]].Overwrite(s, direction)
	}
	return placesIn(peers.AllReduce(s, flat))
}

// laidOutLike views a vector as a weight, which has its channels last if it is a convolution's.
func laidOutLike(s *tensor.Scope, vector tensor.Tensor, shape []int) tensor.Tensor {
	if len(shape) != 4 {
		return vector.Reshape(s, shape...)
	}
	return vector.Reshape(s, shape[0], shape[2], shape[3], shape[1]).Permute(s, 0, 3, 1, 2)
}

// deal gives the costliest matrix that is left to the process with the least work, and returns each one's matrices.
func deal(matrices []tensor.Tensor, processes int) [][]int {
	costs := make([]int, len(matrices))
	order := make([]int, len(matrices))
	for i, matrix := range matrices {
		elements, rows := tensor.Elements(matrix.Shape()), matrix.Size(0)
		side := min(rows, elements/rows)
		const productsOfGrams, productsOfWhole = 13, 2
		costs[i] = productsOfGrams*side*side*side + productsOfWhole*side*elements
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(costs[b], costs[a]) })
	hands, work := make([][]int, processes), make([]int, processes)
	for _, i := range order {
		idlest := slices.Index(work, slices.Min(work))
		hands[idlest] = append(hands[idlest], i)
		work[idlest] += costs[i]
	}
	return hands
}
