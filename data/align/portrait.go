package align

import (
	"image"
	"math/cmplx"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/quality"
)

var portraitSize = config.Input{Width: quality.Side, Height: quality.Side}

// Portrait cuts the face anew from its picture, at the one size at which faces are rated for all models.
// The eye distance is in the picture's pixels.
func (f *Face) Portrait(picture image.Image) (pixels []byte, eyeDistance float64) {
	toCrop := Fit(Template(portraitSize), Template(f.crop))
	inPicture := toCrop.Then(f.inPicture)
	cut := cutFace(picture, inPicture, portraitSize)
	cut.isReadyCrop = f.isReadyCrop
	cut.beyond = f.beyond
	pixels = make([]byte, portraitSize.Bytes())
	cut.Render(View{}, pixels)
	return pixels, cmplx.Abs(inPicture.Scale * (ArcFaceTemplate[1] - ArcFaceTemplate[0]))
}
