package detect

import (
	"image"
	"math"
	"slices"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/media"
)

// levelled corrects the landmarks of a face that is much tilted, to which the network gives only a part of its tilt.
// It looks again at the face as those landmarks align it, for as long as that turns it further.
func (d *Detector) levelled(photo image.Image, face align.Detection, want criteria) (align.Detection, error) {
	const muchTilt, someTilt, mostLooks = 10 * math.Pi / 180, 4 * math.Pi / 180, 3
	size := config.Input{Width: 128, Height: 128}
	template := align.Template(size)
	isProfile := face.Landmarks.Likeness() < 0.96 // its landmarks say little of its tilt
	if isProfile || face.Landmarks.Tilt() < muchTilt {
		return face, nil
	}
	for range mostLooks {
		aligned := make([]byte, size.Bytes())
		align.DetectedFace(photo, face, size).Render(align.View{}, aligned)
		found, err := d.run(imaging.AsNRGBA(media.ToImage(aligned, size.Width, size.Height)), want)
		if err != nil {
			return face, err
		}
		inMiddle := slices.IndexFunc(found, func(f align.Detection) bool { return f.Side() > float64(size.Width)/2 })
		if inMiddle < 0 || found[inMiddle].Landmarks.Tilt() < someTilt {
			break
		}
		back := align.Fit(face.Landmarks, template).Inverse()
		face.Landmarks = found[inMiddle].Moved(back).Landmarks
	}
	return face, nil
}
