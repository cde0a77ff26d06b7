package gridface

import "math"

// Locate finds where a point of the original image lies in the rectified one; both are x + iy in shares of the image.
// corners is one face's Homographies.Corners. The point goes to the cell that holds it, or else to the nearest.
func Locate(corners []float32, n int, point complex128) (located complex128) {
	at := func(row, column int) complex128 {
		return complex(float64(corners[row*2*n+column]), float64(corners[4*n*n+row*2*n+column]))
	}
	nearest := math.Inf(1)
	for row := range n {
		for column := range n {
			u, v := withinCell(at(2*row, 2*column), at(2*row, 2*column+1), at(2*row+1, 2*column), at(2*row+1, 2*column+1), point)
			if distance := max(math.Abs(u-0.5), math.Abs(v-0.5)); distance < nearest {
				nearest, located = distance, complex((float64(column)+u)/float64(n), (float64(row)+v)/float64(n))
			}
		}
	}
	return located
}

// withinCell inverts the homography that takes the unit square to the four corners.
func withinCell(topLeft, topRight, bottomLeft, bottomRight, point complex128) (u, v float64) {
	// solve gives the real a and b with a·x + b·y = target.
	solve := func(x, y, target complex128) (a, b float64) {
		cross := func(p, q complex128) float64 { return real(p)*imag(q) - imag(p)*real(q) }
		return cross(target, y) / cross(x, y), cross(x, target) / cross(x, y)
	}
	// The homography is (across·u + down·v + topLeft) / (g·u + h·v + 1).
	g, h := solve(topRight-bottomRight, bottomLeft-bottomRight, topLeft-topRight-bottomLeft+bottomRight)
	across, down := topRight*complex(1+g, 0)-topLeft, bottomLeft*complex(1+h, 0)-topLeft
	return solve(across-point*complex(g, 0), down-point*complex(h, 0), point-topLeft)
}
