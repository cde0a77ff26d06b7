// Package align cuts a face from a picture by its landmarks, and renders it as crops, plain or augmented.
package align

import (
	"image"
	"math"
	"math/cmplx"

	"github.com/gridface/gridface/config"
)

// Landmarks are the eyes, the nose and the corners of the mouth, each pair from the image's left.
// A point is x + iy in pixels, with pixel centres at whole numbers.
type Landmarks [5]complex128

// ArcFaceTemplate is where the landmarks lie in a crop of 112×112.
var ArcFaceTemplate = Landmarks{
	38.2946 + 51.6963i, 73.5318 + 51.5014i, 56.0252 + 71.7366i, 41.5493 + 92.3655i, 70.7299 + 92.2041i,
}

// Template is where the landmarks lie in an aligned face. It is insightface's for 112×112, 96×112, 128×128
// and their multiples, and otherwise that for 112×112 scaled to the height and centred.
func Template(size config.Input) Landmarks {
	scale := float64(size.Height) / 112
	if size.Width == size.Height && size.Height%128 == 0 && size.Height%112 != 0 {
		scale = float64(size.Height) / 128
	}
	return Similarity{complex(scale, 0), complex(float64(size.Width)/2-56*scale, 0)}.ApplyAll(ArcFaceTemplate)
}

// IsStandardCrop reports whether published data sets have crops of this size.
func IsStandardCrop(size config.Input) bool {
	switch size {
	case config.Input{Width: 112, Height: 112}, config.Input{Width: 96, Height: 112}, config.Input{Width: 128, Height: 128},
		config.Input{Width: 224, Height: 224}:
		return true
	}
	return false
}

// InBox guesses the landmarks of a face from the centre and size of a box around it.
func InBox(x, y, width, height float64) *Landmarks {
	const templateCentre, templateSize = 56 + 62i, 90 // of a detector's box on an aligned face
	scale := complex(math.Sqrt(width*height)/templateSize, 0)
	return new(Similarity{scale, complex(x, y) - scale*templateCentre}.ApplyAll(ArcFaceTemplate))
}

// Similarity maps z to Scale·z + Shift. The angle of Scale is its rotation.
type Similarity struct{ Scale, Shift complex128 }

// Apply maps a point.
func (t Similarity) Apply(z complex128) complex128 { return t.Scale*z + t.Shift }

// Inverse maps back.
func (t Similarity) Inverse() Similarity { return Similarity{1 / t.Scale, -t.Shift / t.Scale} }

// Then is t, followed by next.
func (t Similarity) Then(next Similarity) Similarity {
	return Similarity{next.Scale * t.Scale, next.Apply(t.Shift)}
}

// Enlargement maps the pixels of a picture that was shrunk by a whole factor to the picture's own.
func Enlargement(factor int) Similarity {
	f := complex(float64(factor), 0)
	return Similarity{f, (f - 1) * (0.5 + 0.5i)}
}

// ApplyAll maps each landmark.
func (t Similarity) ApplyAll(points Landmarks) Landmarks {
	for i, z := range points {
		points[i] = t.Apply(z)
	}
	return points
}

// Fit is the least-squares similarity from one set of landmarks to another (Umeyama's, without reflection).
func Fit(from, to Landmarks) Similarity {
	fromMean, toMean := from.Mean(), to.Mean()
	var product, norm complex128
	for i := range from {
		p := from[i] - fromMean
		product += cmplx.Conj(p) * (to[i] - toMean)
		norm += cmplx.Conj(p) * p
	}
	return Similarity{product / norm, toMean - product/norm*fromMean}
}

// Mean is the middle of the points.
func (l Landmarks) Mean() (sum complex128) {
	for _, z := range l {
		sum += z
	}
	return sum / complex(float64(len(l)), 0)
}

// Likeness is 1 for landmarks in the template's shape, and falls towards 0 as the head turns or the points are mixed up.
func (l Landmarks) Likeness() float64 {
	return math.Sqrt(cmplx.Abs(Fit(l, ArcFaceTemplate).Scale * Fit(ArcFaceTemplate, l).Scale))
}

// Tilt is by how many radians a face leans to either side.
func (l Landmarks) Tilt() float64 { return math.Abs(cmplx.Phase(Fit(ArcFaceTemplate, l).Scale)) }

// FormFace reports whether the points could be those of a face, even one in full profile.
func (l Landmarks) FormFace() bool { return l.Likeness() > 0.5 }

// Within reports whether the middle of the points lies in a picture.
func (l Landmarks) Within(bounds image.Rectangle) bool {
	return image.Pt(int(real(l.Mean())), int(imag(l.Mean()))).In(bounds.Sub(bounds.Min))
}

func middle(size config.Input) complex128 {
	return complex(float64(size.Width-1)/2, float64(size.Height-1)/2)
}

// Pairs lists the points as (x, y).
func (l Landmarks) Pairs() (pairs [][2]float64) {
	for _, z := range l {
		pairs = append(pairs, [2]float64{real(z), imag(z)})
	}
	return pairs
}

// SizeOf is the size of a picture.
func SizeOf(picture image.Image) config.Input {
	return config.Input{Width: picture.Bounds().Dx(), Height: picture.Bounds().Dy()}
}

// Mirrored is where a point of a crop lies in its mirror image.
func Mirrored(z complex128, crop config.Input) complex128 {
	return complex(float64(crop.Width-1)-real(z), imag(z))
}
