package eval

import (
	"context"
	"errors"

	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

// Comparisons are scored pairs of items, which can be gone through several times without being stored.
type Comparisons struct {
	People []int // each item's person, counted from 0
	// Each calls visit with the scores of one item against the consecutive items from first.
	Each func(visit func(item, first int, scores []float32)) error
}

// Vectors are what is compared. Scores are their dot products, unless ByDistance.
type Vectors struct {
	Rows       [][]float32
	ByDistance bool // the score falls from 1 to -1 as the Euclidean distance grows
}

func (v Vectors) scores(s *tensor.Scope, a, b tensor.Tensor) tensor.Tensor {
	products := a.MatMul(s, b.T(s))
	if !v.ByDistance {
		return products
	}
	squared := a.Square(s).Sum(s, 1).Add(s, b.Square(s).Sum(s, 1).T(s)).Sub(s, products.Times(s, 2))
	distances := squared.AtLeast(s, 0).Sqrt(s)
	return distances.Times(s, -1).Plus(s, 1).Div(s, distances.Plus(s, 1))
}

// blocks scores every row against every column, a block at a time. For a triangle it passes over blocks below the diagonal.
func (v Vectors) blocks(ctx context.Context, device tensor.Device, columns [][]float32, triangle bool,
	visit func(row, first int, scores []float32),
) error {
	const side = 1024
	buffer := make([]float32, min(side, len(v.Rows))*min(side, len(columns)))
	return tensor.Run(device, tensor.Inference, func(s *tensor.Scope) {
		right := model.Matrix(s, columns)
		for top := 0; top < len(v.Rows); top += side {
			height := min(side, len(v.Rows)-top)
			left := model.Matrix(s, v.Rows[top:top+height])
			for first := 0; first < len(columns); first += side {
				if triangle && first < top {
					continue
				}
				if ctx.Err() != nil {
					tensor.Fail("%w", ctx.Err())
				}
				width := min(side, len(columns)-first)
				s.In(tensor.Inference, func(s *tensor.Scope) {
					v.scores(s, left, right.Slice(s, 0, first, first+width)).ReadFloats(s, buffer[:height*width])
				})
				for row := range height {
					visit(top+row, first, buffer[row*width:][:width])
				}
			}
			s.Release(left)
		}
	})
}

// Against calls visit with the scores of each row against consecutive columns from first, until it has had them all.
func (v Vectors) Against(ctx context.Context, device tensor.Device, columns [][]float32, visit func(row, first int, scores []float32)) error {
	return v.blocks(ctx, device, columns, false, visit)
}

// AllPairs compares every two vectors once, in memory that does not grow with the number of pairs.
func AllPairs(ctx context.Context, device tensor.Device, vectors Vectors, people []int) Comparisons {
	return Across(ctx, device, vectors, vectors.Rows, people)
}

// Across is AllPairs in which the second of each pair has its vector from another model.
func Across(ctx context.Context, device tensor.Device, vectors Vectors, others [][]float32, people []int) Comparisons {
	return Comparisons{People: people, Each: func(visit func(item, first int, scores []float32)) error {
		if len(people) < 2 {
			return nil
		}
		return vectors.blocks(ctx, device, others, true, func(item, first int, scores []float32) {
			skipped := max(item+1-first, 0)
			visit(item, first+skipped, scores[skipped:])
		})
	}}
}

// Curve counts all the scores.
func (c Comparisons) Curve() (Curve, error) {
	var counts tally
	err := c.Each(func(item, first int, scores []float32) {
		person := c.People[item]
		others := c.People[first:]
		for i, score := range scores {
			counts.add(score, others[i] == person)
		}
	})
	curve := counts.curve()
	switch {
	case err != nil:
		return nil, err
	case curve.all().Genuine == 0:
		return nil, errors.New("there is no pair of the same person: somebody needs two photos or sets")
	case curve.all().Impostors == 0:
		return nil, errors.New("there is no pair of different people: at least two people are needed")
	}
	return curve, nil
}
