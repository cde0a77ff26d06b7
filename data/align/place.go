package align

import (
	"math"
	"math/cmplx"
)

// Place reports whether a face is where it is expected.
type Place func(Detection) bool

// AtLandmarks allows for what two detectors may disagree by, even on a profile.
func AtLandmarks(expected Landmarks) Place {
	return func(d Detection) bool { return Displacement(expected, d.Landmarks) < 0.4 }
}

// RoughlyAt allows for crops that are centred on the head, whose features move as it turns.
func RoughlyAt(expected Landmarks) Place {
	const mostZoom, mostTilt, mostEyeDistances = 1.55, math.Pi / 5, 1
	return func(d Detection) bool {
		zoom, tilt := cmplx.Polar(Fit(expected, ArcFaceTemplate).Scale / Fit(d.Landmarks, ArcFaceTemplate).Scale)
		return max(zoom, 1/zoom) < mostZoom && math.Abs(tilt) < mostTilt && Displacement(expected, d.Landmarks) < mostEyeDistances
	}
}

// Displacement is how far a crop's landmarks move if it is aligned by to in place of from, in eye distances.
// It leaves out what no alignment changes, such as the turn of the head.
func Displacement(from, to Landmarks) float64 {
	// The fit from a face to the template is the one that alignment uses.
	fromFace, toFace := Fit(from, ArcFaceTemplate).Inverse(), Fit(to, ArcFaceTemplate).Inverse()
	squares := 0.0
	for _, point := range ArcFaceTemplate {
		distance := cmplx.Abs(fromFace.Apply(point) - toFace.Apply(point))
		squares += distance * distance
	}
	eyeDistance := cmplx.Abs(fromFace.Scale * (ArcFaceTemplate[1] - ArcFaceTemplate[0]))
	return math.Sqrt(squares/float64(len(ArcFaceTemplate))) / eyeDistance
}
