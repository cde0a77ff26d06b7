package load

import (
	"image"
	"slices"

	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/internal/quality"
)

// rate gives a face its Rating, by its pixels and by what the detector sees in it.
func (l *Loader) rate(face *align.Face, picture image.Image) error {
	portrait, eyeDistance := face.Portrait(picture)
	face.Rating = quality.Rate(portrait, eyeDistance, l.Crop.Height)
	if face.Rating.Err != nil || !l.alignment.Finder.IsAtHand() {
		return nil //nolint:nilerr // a poor rating is the face's result
	}
	found, err := l.alignment.Finder.Glance(media.ToImage(portrait, quality.Side, quality.Side))
	inMiddle := align.RoughlyAt(align.ArcFaceTemplate)
	score := 0.0
	if best := slices.IndexFunc(found, inMiddle); best >= 0 {
		score = found[best].Score
		face.Rating.AddShape(found[best].Landmarks.Likeness(), found[best].Width/found[best].Height)
	}
	face.Rating.AddDetector(score, isMisfit(inMiddle, found))
	return err
}
