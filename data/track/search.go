package track

import (
	"image"
	"math"
	"math/cmplx"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/detect"
)

// search finds the faces of one frame after another. Most frames get only a coarse look, and a close one at the faces
// that are known. Small new faces are sought every so often.
type search struct {
	detector *detect.Detector
	settings config.Video
	last     []align.Detection
	due      float64 // seconds until the next full search
}

func (s *search) in(picture image.Image, isCut bool) (_ []align.Detection, err error) {
	const secondsBetween = 0.6
	s.due -= 1 / s.settings.FPS
	if s.due > 1e-6 && !isCut && !slices.ContainsFunc(s.last, isTurned) {
		s.last, err = s.detector.FindAgain(picture, s.last)
		return s.last, err
	}
	s.due = secondsBetween
	s.last, err = s.detector.Find(picture, detect.Search{All: true, Steady: true, MaxSide: s.settings.MaxSide})
	return s.last, err
}

func isTurned(face align.Detection) bool {
	return math.Abs(cmplx.Phase(align.Fit(align.ArcFaceTemplate, face.Landmarks).Scale)) > math.Pi/4
}
