package eval

import (
	"cmp"
	"context"
	"math"
	"math/cmplx"
	"slices"

	"github.com/gridface/gridface/data/sample"

	"gonum.org/v1/gonum/stat"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/gridface"
)

// Spread is how far each landmark strays between faces, averaged over the five, in eye distances (GridFace's Fig. 7b).
type Spread struct {
	Before float64 `json:"before"`
	After  float64 `json:"after"`
}

// LandmarkSpread measures what the rectifier does to the landmarks of some of the photos. It is nil without a rectifier.
// A ready crop is taken to have its landmarks on the template.
func (t Test) LandmarkSpread(ctx context.Context, photos []data.Photo) (*Spread, error) {
	const mostPhotos, batch = 1000, 64
	if t.Model.Rectifier == nil {
		return nil, nil
	}
	var shots []data.Shot
	for _, photo := range sample.Evenly(photos, mostPhotos) {
		shots = append(shots, t.Shot(&photo, 0))
	}
	var before, after []align.Landmarks
	for part := range slices.Chunk(shots, batch) {
		crops, failures := t.Loader.Render(part)
		_, corners, err := t.Model.Straighten(crops)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for i, shot := range part {
			if face, err := t.Loader.Load(*shot.Photo); err == nil && failures[i] == nil {
				seen := face.LandmarksIn(shot.View)
				before = append(before, seen)
				after = append(after, t.rectified(seen, corners[i]))
			}
		}
	}
	return &Spread{spreadOf(before), spreadOf(after)}, nil
}

func (t Test) rectified(landmarks align.Landmarks, corners []float32) align.Landmarks {
	width, height := float64(t.Model.Input.Width), float64(t.Model.Input.Height)
	for i, z := range landmarks {
		z = gridface.Locate(corners, t.Model.Card.Rectifier.Grid, complex((real(z)+0.5)/width, (imag(z)+0.5)/height))
		landmarks[i] = complex(real(z)*width-0.5, imag(z)*height-0.5)
	}
	return landmarks
}

// spreadOf divides by the faces' own mean eye distance, so that a warp gains nothing by shrinking them.
func spreadOf(faces []align.Landmarks) (spread float64) {
	var means align.Landmarks
	for point := range means {
		var xs, ys []float64
		for _, face := range faces {
			xs = append(xs, real(face[point]))
			ys = append(ys, imag(face[point]))
		}
		x, xVariance := stat.PopMeanVariance(xs, nil)
		y, yVariance := stat.PopMeanVariance(ys, nil)
		means[point] = complex(x, y)
		spread += math.Sqrt(xVariance+yVariance) / float64(len(means))
	}
	return spread / cmplx.Abs(means[1]-means[0])
}
