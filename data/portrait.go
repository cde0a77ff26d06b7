package data

import (
	"image"
	"math/cmplx"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/quality"
)

var portraitSize = config.Input{Width: quality.Side, Height: quality.Side}

// rate judges a face at one size for all models, cut anew from its picture.
func (l *Loader) rate(face *Face, picture image.Image) error {
	toCrop := Fit(Template(portraitSize), Template(l.Crop))
	inPicture := Similarity{face.inPicture.Scale * toCrop.Scale, face.inPicture.Apply(toCrop.Shift)}
	cut := cutFace(picture, inPicture, portraitSize)
	cut.isReadyCrop, cut.beyond = face.isReadyCrop, face.beyond
	portrait := make([]byte, portraitSize.Bytes())
	cut.Render(View{}, portrait)

	eyeDistance := cmplx.Abs(inPicture.Scale * (arcFaceTemplate[1] - arcFaceTemplate[0]))
	face.Rating = quality.Rate(portrait, eyeDistance, l.Crop.Height)
	if face.Rating.Err != nil || !l.alignment.Finder.IsAtHand() {
		return nil
	}
	found, err := l.alignment.Finder.Glance(ToImage(portrait, quality.Side, quality.Side))
	score, inMiddle := 0.0, roughlyAt(arcFaceTemplate)
	if best := slices.IndexFunc(found, inMiddle); best >= 0 {
		score = found[best].Score
		face.Rating.AddShape(found[best].Landmarks.Likeness(), found[best].Width/found[best].Height)
	}
	face.Rating.AddDetector(score, isMisfit(inMiddle, found))
	return err
}
