// Package gridface implements "GridFace: Face Rectification via Learning Local Homography Transformations"
// (Zhou, Cao and Sun 2018). Equation numbers are the paper's.
package gridface

import (
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Grid is the template of Eq. 1: the rectified image cut into n×n cells.
type Grid struct {
	n, width, height int
	origin           float32 // where coordinates are zero, as a share of the image
	pixels, corners  lattice
	toMatrix         nn.Linear
}

// lattice holds the same number of points in each cell.
type lattice struct {
	x tensor.Tensor // [n, points across]
	y tensor.Tensor // [n, points down, 1, 1]
}

// NewGrid cuts a width×height image. The paper puts the origin at the top left; centred puts it in the middle,
// where rotation and zoom do not also shift the face.
func NewGrid(b nn.Builder, n, width, height int, centred bool) *Grid {
	if n < 1 || width%n != 0 || height%n != 0 {
		tensor.Fail("a grid of %d does not divide %d×%d pixels", n, width, height)
	}
	g := &Grid{n: n, width: width, height: height}
	if centred {
		g.origin = 0.5
	}
	centres := func(size int) (at []float32) {
		for i := range size {
			at = append(at, (float32(i)+0.5)/float32(size)-g.origin)
		}
		return at
	}
	var edges []float32
	for i := range n {
		edges = append(edges, float32(i)/float32(n)-g.origin, float32(i+1)/float32(n)-g.origin)
	}
	g.pixels = lattice{b.Constant("pixel_x", centres(width), n, width/n), b.Constant("pixel_y", centres(height), n, height/n, 1, 1)}
	g.corners = lattice{b.Constant("corner_x", edges, n, 2), b.Constant("corner_y", edges, n, 2, 1, 1)}
	g.toMatrix = nn.Linear{Weight: b.Constant("spread", nn.Identity(9, 8), 9, 8), Bias: b.Constant("identity", nn.Identity(3, 3), 9)}
	return g
}

// Homographies maps each cell of the rectified image into the original.
type Homographies struct {
	grid     *Grid
	matrices tensor.Tensor // [N, n², 9]
}

// Homographies is Eq. 2, H = I + ΔH, from residuals [N, n², 8] with the cells in reading order.
func (g *Grid) Homographies(s *tensor.Scope, residuals tensor.Tensor) Homographies {
	return Homographies{g, s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor { return g.toMatrix.Forward(s, residuals) })}
}

// minDivisor keeps points from crossing the horizon, where they would fly to infinity.
const minDivisor = 0.05

// project is Eq. 3. It gives [N, 2, n, points down, n, points across], in shares of the image from the origin.
func (h Homographies) project(s *tensor.Scope, points lattice) tensor.Tensor {
	n := h.grid.n
	// [3 columns, N, 3 rows, n, 1, n, 1], to broadcast over a lattice
	columns := h.matrices.Reshape(s, -1, n*n, 3, 3).Permute(s, 3, 0, 2, 1).Flatten(s, 2, 3).Reshape(s, 3, -1, 3, n, 1, n, 1)
	rows := func(start, end int) tensor.Tensor {
		m := columns.Slice(s, 2, start, end)
		return m.Select(s, 0, 0).Mul(s, points.x).Add(s, m.Select(s, 0, 1).Mul(s, points.y).Add(s, m.Select(s, 0, 2)))
	}
	return rows(0, 2).Div(s, rows(2, 3).AtLeast(s, minDivisor))
}

// Warp rectifies float32 images [N, C, H, W].
func (h Homographies) Warp(s *tensor.Scope, images tensor.Tensor) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		g := h.grid
		if images.CanWarpCells(s) {
			return images.WarpCells(s, h.matrices, g.n, float64(g.origin), minDivisor)
		}
		points := h.project(s, g.pixels).Times(s, 2)
		if g.origin == 0 {
			points = points.Plus(s, -1)
		}
		return images.Sample(s, points.Reshape(s, -1, 2, g.height, g.width).Permute(s, 0, 2, 3, 1))
	})
}

// Corners is where the corners of each cell lie in the original image, whose sides run from 0 to 1.
// The axes are [N, x or y, cell row, top or bottom, cell column, left or right].
func (h Homographies) Corners(s *tensor.Scope) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		return h.project(s, h.grid.corners).Plus(s, float64(h.grid.origin))
	})
}
