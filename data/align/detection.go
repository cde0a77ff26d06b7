package align

import (
	"fmt"
	"image"
	"math"
	"math/cmplx"
	"strings"
)

// Box is a rectangle in pixels, from the image's top left.
type Box struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

func (b Box) String() string {
	return fmt.Sprintf("%.0f×%.0f at (%.0f, %.0f)", b.Width, b.Height, b.X, b.Y)
}

// Cells gives the four numbers for a table. They are empty for nil.
func (b *Box) Cells() []string {
	if b == nil {
		return make([]string, 4)
	}
	return strings.Fields(fmt.Sprintf("%.0f %.0f %.0f %.0f", b.X, b.Y, b.Width, b.Height))
}

// Area is in square pixels.
func (b Box) Area() float64 { return b.Width * b.Height }

// Side is that of a square of the same area.
func (b Box) Side() float64 { return math.Sqrt(b.Area()) }

// Centre is the middle of the box.
func (b Box) Centre() complex128 { return complex(b.X+b.Width/2, b.Y+b.Height/2) }

// Shared is the area that two boxes have in common.
func (b Box) Shared(c Box) float64 {
	return max(min(b.X+b.Width, c.X+c.Width)-max(b.X, c.X), 0) * max(min(b.Y+b.Height, c.Y+c.Height)-max(b.Y, c.Y), 0)
}

// Overlap is the intersection over the union.
func (b Box) Overlap(c Box) float64 { return b.Shared(c) / (b.Area() + c.Area() - b.Shared(c)) }

// Around is a square of whole pixels with the same centre, and so many times the side.
func (b Box) Around(times float64) image.Rectangle {
	x := real(b.Centre())
	y := imag(b.Centre())
	reach := times * b.Side() / 2
	return image.Rect(int(x-reach), int(y-reach), int(x+reach)+1, int(y+reach)+1)
}

// Detection is a face in an image.
type Detection struct {
	Box
	Landmarks Landmarks
	Score     float64
}

// Moved maps a detection by a zoom, a shift and quarter turns.
func (d Detection) Moved(by Similarity) Detection {
	corner := by.Apply(complex(d.X, d.Y))
	diagonal := by.Scale * complex(d.Width, d.Height)
	box := Box{
		X: real(corner) + min(real(diagonal), 0), Y: imag(corner) + min(imag(diagonal), 0),
		Width: math.Abs(real(diagonal)), Height: math.Abs(imag(diagonal)),
	}
	return Detection{box, by.ApplyAll(d.Landmarks), d.Score}
}

// Prominence is a face's visible area, counted less the further it is from the middle.
func (b Box) Prominence(bounds image.Rectangle) float64 {
	frame := Box{Width: float64(bounds.Dx()), Height: float64(bounds.Dy())}
	offCentre := cmplx.Abs(b.Centre()-frame.Centre()) / max(frame.Width, frame.Height) / 0.35
	return b.Shared(frame) / (1 + offCentre*offCentre)
}
