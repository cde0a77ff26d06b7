package detect

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math/cmplx"
	"slices"

	"github.com/gridface/gridface/data/align"
)

// Why an image has no one face.
var (
	ErrNoFace       = errors.New("no face was found")
	ErrSeveralFaces = errors.New("it shows several faces, and none is clearly the main one")
)

// clearly is how many times as prominent as the next the main face must be.
const clearly = 2.5

// Main picks the clearly most prominent of some faces or tracks.
func Main[T any](all []T, prominence func(T) float64) (main T, err error) {
	ranked := slices.SortedStableFunc(slices.Values(all), func(a, b T) int { return cmp.Compare(prominence(b), prominence(a)) })
	if len(ranked) == 0 {
		return main, ErrNoFace
	}
	if len(ranked) > 1 && prominence(ranked[0]) < clearly*prominence(ranked[1]) {
		return main, fmt.Errorf("%w (there are %d): crop it to one", ErrSeveralFaces, len(ranked))
	}
	return ranked[0], nil
}

// Dominant picks an image's main face.
func Dominant(found []align.Detection, bounds image.Rectangle) (align.Detection, error) {
	return Main(found, func(d align.Detection) float64 { return d.Prominence(bounds) })
}

// NearestTo picks the face at a benchmark's box, or else the one that covers the middle of the image.
func NearestTo(rough *align.Landmarks, found []align.Detection, bounds image.Rectangle) (nearest align.Detection, ok bool) {
	target := complex(float64(bounds.Dx()), float64(bounds.Dy())) / 2
	if rough != nil {
		target = rough.Mean()
	}
	// Relative to its size, so that a doubtful speck cannot win.
	distance := func(d align.Detection) float64 { return cmplx.Abs(d.Centre()-target) / d.Side() }
	if len(found) == 0 {
		return nearest, false
	}
	nearest = slices.MinFunc(found, func(a, b align.Detection) int { return cmp.Compare(distance(a)/a.Score, distance(b)/b.Score) })
	return nearest, distance(nearest) < 0.75
}
