package track

import (
	"image"
	"math"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/detect"
)

// search finds the faces of one frame after another. While a plain face is in sight, or nothing moves, it mostly looks only
// at the faces that it knows. New ones are then sought every so often, and whenever one is lost.
type search struct {
	detector *detect.Detector
	settings config.Video
	last     []align.Detection
	due      float64 // seconds until the next full search
}

// in takes the change of the scene since the last frame.
func (s *search) in(picture image.Image, change float64) (_ []align.Detection, err error) {
	const secondsBetween, stillChange = 1.0, 0.3
	s.due -= 1 / s.settings.FPS
	isCalm := slices.ContainsFunc(s.last, isPlain) || change < stillChange
	if s.due > 1e-6 && change <= cutChange && isCalm && !slices.ContainsFunc(s.last, isTurned) {
		found, err := s.detector.FindAgain(picture, s.last)
		if err != nil || len(found) >= len(s.last) {
			s.last = found
			return found, err
		}
	}
	s.due = secondsBetween
	s.last, err = s.detector.Find(picture, detect.Search{All: true, Steady: true, MaxSide: s.settings.MaxSide})
	return s.last, err
}

func isPlain(face align.Detection) bool { return face.Score >= doubtfulScore }

func isTurned(face align.Detection) bool { return face.Landmarks.Tilt() > math.Pi/4 }
