package track

import (
	"image"
	"math"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/data/media"
)

// thumbnail is a tiny copy of a picture, to notice when it becomes another.
type thumbnail []byte

func thumbnailOf(picture image.Image) thumbnail {
	const side = 8
	return imaging.AsRGBData8(media.Shrink(picture, picture.Bounds(), image.Pt(side, side)))
}

// difference is the mean one, in levels of 0–255.
func (t thumbnail) difference(u thumbnail) (mean float64) {
	for i := range t {
		mean += math.Abs(float64(t[i])-float64(u[i])) / float64(len(t))
	}
	return mean
}

// observation is a face in one frame.
type observation struct {
	align.Detection
	frame    Frame
	look     thumbnail // of its box
	portrait thumbnail // aligned, so it stays the same wherever the camera moves the face
	vector   []float32 // once it is needed
}

func observe(index int, picture image.Image, face align.Detection) (*observation, error) {
	const room, largestSide = 2, 160
	cutOut, back := detect.Resized(picture, face.Around(room).Intersect(picture.Bounds()), min(1, largestSide/face.Side()))
	content, err := media.EncodeJPEG(cutOut)
	inCutOut := face.Moved(back.Inverse())
	size := config.Input{Width: 16, Height: 16}
	o := &observation{
		Detection: face, frame: Frame{Index: index, JPEG: content, Landmarks: inCutOut.Landmarks},
		look: thumbnailOf(cutOut.SubImage(inCutOut.Around(0.8))), portrait: make(thumbnail, size.Bytes()),
	}
	align.DetectedFace(cutOut, inCutOut, size).Render(align.View{}, o.portrait)
	return o, err
}
