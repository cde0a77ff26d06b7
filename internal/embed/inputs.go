package embed

import (
	"context"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/model"
)

// Inputs are the files that a user names, ready to be embedded.
type Inputs struct {
	Loader *load.Loader

	paths      []string
	asSets     bool
	sets       []data.Set // with the videos cut into tracks
	skipped    []error    // the videos that gave none
	passedOver int        // files that are no images or videos
}

// FindInputs lists files and folders, and cuts their videos. A folder gives one set if asSets, or else one for each photo.
func (f Faces) FindInputs(ctx context.Context, m *model.Model, videos Videos, paths []string, asSets bool) (*Inputs, error) {
	landmarks, err := data.ReadLandmarks(f.Landmarks)
	if err != nil {
		return nil, err
	}
	sets, passedOver, err := data.ListInputs(paths, asSets, landmarks)
	if err != nil {
		return nil, err
	}
	in := &Inputs{Loader: f.NewLoader(m.Input, videos.Detector, 0), paths: paths, asSets: asSets, passedOver: len(passedOver)}
	if err := in.Loader.Inspect(data.PhotosOf(sets)); err != nil {
		return nil, err
	}
	judge := videos.Judge(m)
	defer judge.Close()
	in.sets, in.skipped, err = judge.Videos.setsWithFrames(ctx, sets)
	return in, err
}

// Preview renders the first photo of some of the sets under landmark noise, without those that give no face.
func (in *Inputs) Preview(noise float64, settings *config.Settings) (crops []byte, err error) {
	const mostFaces = 48
	fault.WarnSkipped(in.skipped)
	var shots []data.Shot
	for i, set := range sample.Evenly(in.sets, mostFaces) {
		shots = append(shots, data.Misaligned(&set.Photos[0], in.Loader.Crop, noise, settings.Seed+uint64(i))) // names may repeat
	}
	if len(shots) < len(in.sets) {
		logrus.Warnf("drawing %d of the %d photos, evenly spaced", len(shots), len(in.sets))
	}
	crops, skipped := in.Loader.RenderReadable(shots)
	if err := fault.CheckUnreadable(skipped, len(shots), settings.Data.MaxUnreadable); err != nil {
		return nil, err
	}
	fault.WarnSkipped(skipped)
	return crops, nil
}
