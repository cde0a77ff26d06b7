package align

import (
	"math/cmplx"
	"math/rand/v2"

	"github.com/gridface/gridface/config"
)

// View is one way to cut a crop from a face. The zero value is the aligned face.
type View struct {
	Misalignment Similarity // added to each point of the crop, to give the point of the aligned face that it shows
	Mirror       bool
	Look         Look
}

func (v *View) source(z complex128) complex128 { return z + v.Misalignment.Apply(z) }

// Showing is the point of the view that shows a point of the aligned face.
func (v *View) Showing(z complex128) complex128 {
	return Similarity{v.Misalignment.Scale + 1, v.Misalignment.Shift}.Inverse().Apply(z)
}

// Misalign is the error of aligning by landmarks that each moved by a normal deviation of noise × the eye distance.
// The distance is the template's, so that a profile, whose eyes nearly coincide, is disturbed as much as any face.
func Misalign(random *rand.Rand, crop config.Input, noise float64) Similarity {
	if noise == 0 {
		return Similarity{}
	}
	template := Template(crop)
	moved := template
	deviation := noise * cmplx.Abs(template[1]-template[0])
	for i := range moved {
		moved[i] += complex(random.NormFloat64()*deviation, random.NormFloat64()*deviation)
	}
	fit := Fit(moved, template).Inverse()
	return Similarity{fit.Scale - 1, fit.Shift}
}

// Augmented draws a training view.
func Augmented(random *rand.Rand, crop config.Input, a config.Augment) View {
	view := View{
		Misalignment: Misalign(random, crop, a.LandmarkNoise),
		Mirror:       a.Mirror && random.IntN(2) == 0,
		Look:         Look{Contrast: min(max(a.Contrast*random.NormFloat64(), -0.5), 0.5)},
	}
	brightness := a.Brightness * random.NormFloat64()
	for i := range view.Look.Tint {
		view.Look.Tint[i] = brightness + a.Colour*random.NormFloat64()
	}
	if random.Float64() < a.Erase {
		view.Look.Cover = randomPatch(random, crop, 0.2+0.25*random.Float64())
	}
	return view
}
