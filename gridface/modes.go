package gridface

import "math"

// smoothModes is not in the paper. It lists the matrix [n²·8, 2·order²] from the amplitudes of cosine waves across the
// face, in x and then in y, to the cells' residuals. Cells that move by such waves meet their neighbours, and learn
// from each other's gradients, where free cells each follow their own noise.
func (g *Grid) smoothModes(order int) []float32 {
	n, modes := float64(g.n), order*order
	matrix := make([]float32, g.n*g.n*8*2*modes)
	// A wave's mean over a cell's two edges, its slope between them, and the cell's middle.
	along := func(wave, cell int) (mean, slope, middle float64) {
		first, second := math.Cos(math.Pi*float64(wave*cell)/n), math.Cos(math.Pi*float64(wave*(cell+1))/n)
		return (first + second) / 2, (second - first) * n, (float64(cell)+0.5)/n - float64(g.origin)
	}
	for cell := range g.n * g.n {
		for mode := range modes {
			u, du, x := along(mode%order, cell%g.n)
			v, dv, y := along(mode/order, cell/g.n)
			// Short waves are damped, so that all bend the face about equally.
			damping := float64(1 + mode%order + mode/order)
			for i, entry := range []float64{du * v, u * dv, u*v - du*v*x - u*dv*y} {
				for axis := range 2 {
					matrix[(cell*8+3*axis+i)*2*modes+axis*modes+mode] = float32(entry / damping)
				}
			}
		}
	}
	return matrix
}
