package embed

import (
	"context"
	"slices"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/model"
)

// ratedFrames is the step from shots to frames for verdicts. A face that is too poor to judge is a failure.
func (p Pipeline) ratedFrames(ctx context.Context, shots []data.Shot) ([]frame, error) {
	frames := make([]frame, len(shots))
	err := parallel.For(len(shots), func(i int) error {
		frames[i] = p.ratedFrame(ctx, shots[i])
		if fault.IsFatal(frames[i].err) {
			return frames[i].err
		}
		return ctx.Err()
	})
	return frames, err
}

func (p Pipeline) ratedFrame(ctx context.Context, shot data.Shot) frame {
	face, err := p.Loader.Load(*shot.Photo)
	if err != nil {
		return frame{err: err}
	}
	rating := face.Rating
	if rating.Err != nil {
		return frame{err: fault.Unreadable{Path: shot.Photo.String(), Cause: rating.Err}}
	}
	crop := make([]byte, p.Model.Input.Bytes())
	face.Render(shot.View, crop)
	crops := [][]byte{crop}
	if p.CanCompareFrames() {
		crops = append(crops, sideways(crop, p.Model.Input), upsideDown(crop, p.Model.Input))
	}
	features, err := p.worker.features(ctx, crops)
	if err != nil {
		return frame{err: fault.Fatal{Cause: err}}
	}
	if p.CanCompareFrames() {
		likeness := func(other []float32) float64 {
			return p.Model.Threshold.InUnits(model.Dot(model.Unit(features[0]), model.Unit(other)))
		}
		rating.AddModel(likeness(features[1]), likeness(features[2]))
	}
	if rating.Err != nil {
		return frame{err: fault.Unreadable{Path: shot.Photo.String(), Cause: rating.Err}}
	}
	return frame{features: features[0], margin: rating.Margin()}
}

// CanCompareFrames reports whether the model has a threshold that holds for single frames.
func (p Pipeline) CanCompareFrames() bool {
	return p.Model.Threshold != nil && p.Model.Aggregator.Traits().MinFrames == 1
}

// sideways turns a crop by a quarter. One that is not square is stretched to its former size.
func sideways(crop []byte, size config.Input) []byte {
	turned := imaging.Rotate90(media.ToImage(crop, size.Width, size.Height))
	return imaging.AsRGBData8(imaging.Resize(turned, size.Width, size.Height, imaging.NearestNeighbor))
}

func upsideDown(crop []byte, size config.Input) []byte {
	rows := slices.Collect(slices.Chunk(crop, 3*size.Width))
	slices.Reverse(rows)
	return slices.Concat(rows...)
}
