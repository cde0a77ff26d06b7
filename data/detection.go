package data

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"math/cmplx"
	"slices"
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
	x, y, reach := real(b.Centre()), imag(b.Centre()), times*b.Side()/2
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
	return Detection{box, by.all(d.Landmarks), d.Score}
}

// Search says how hard to look.
type Search struct {
	All      bool // otherwise faces too small to rival the largest may be left out
	Doubtful bool // accept low scores, as an upright face is known to be there
	// Steady averages the landmarks of the detections that overlap a face's best one. That one alone is what OpenCV gives,
	// and can jump by pixels when a photo is merely saved again.
	Steady  bool
	MaxSide int // look at no more pixels than this along the longer side; 0 for all
}

// Finder detects faces. It is safe for many goroutines.
type Finder interface {
	Find(photo image.Image, search Search) ([]Detection, error)
	// Glance gives the faces of a small picture, however doubtful.
	Glance(picture image.Image) ([]Detection, error)
	// IsAtHand reports whether Find would work without a download.
	IsAtHand() bool
}

// Why an image has no one face.
var (
	ErrNoFace       = errors.New("no face was found")
	ErrSeveralFaces = errors.New("it shows several faces, and none is clearly the main one")
)

// Prominence is a face's visible area, counted less the further it is from the middle.
func (b Box) Prominence(bounds image.Rectangle) float64 {
	frame := Box{Width: float64(bounds.Dx()), Height: float64(bounds.Dy())}
	offCentre := cmplx.Abs(b.Centre()-frame.Centre()) / max(frame.Width, frame.Height) / 0.35
	return b.Shared(frame) / (1 + offCentre*offCentre)
}

// clearly is how many times as prominent as the next the main face must be.
const clearly = 2.5

// Main picks the clearly most prominent of some faces or tracks.
func Main[T any](all []T, prominence func(T) float64) (main T, err error) {
	ranked := slices.SortedStableFunc(slices.Values(all), func(a, b T) int { return cmp.Compare(prominence(b), prominence(a)) })
	if len(ranked) == 0 {
		return main, ErrNoFace
	} else if len(ranked) > 1 && prominence(ranked[0]) < clearly*prominence(ranked[1]) {
		return main, fmt.Errorf("%w (there are %d): crop it to one", ErrSeveralFaces, len(ranked))
	}
	return ranked[0], nil
}

// Dominant picks an image's main face.
func Dominant(found []Detection, bounds image.Rectangle) (Detection, error) {
	return Main(found, func(d Detection) float64 { return d.Prominence(bounds) })
}

// nearestTo picks the face at a benchmark's box, or else the one that covers the middle of the image.
func nearestTo(rough *Landmarks, found []Detection, bounds image.Rectangle) (nearest Detection, ok bool) {
	target := complex(float64(bounds.Dx()), float64(bounds.Dy())) / 2
	if rough != nil {
		target = rough.mean()
	}
	// Relative to its size, so that a doubtful speck cannot win.
	distance := func(d Detection) float64 { return cmplx.Abs(d.Centre()-target) / d.Side() }
	if len(found) == 0 {
		return nearest, false
	}
	nearest = slices.MinFunc(found, func(a, b Detection) int { return cmp.Compare(distance(a)/a.Score, distance(b)/b.Score) })
	return nearest, distance(nearest) < 0.75
}
