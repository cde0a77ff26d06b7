package embed

import (
	"context"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/model"
)

// Unit is what gets one vector. A video that stands alone always gives one for each of its people.
type Unit int

// The units.
const (
	MainFaces Unit = iota // of each photo
	AllFaces
	Folders
)

// Inputs are the files that a user names.
type Inputs struct {
	Loader *load.Loader

	model      *model.Model
	videos     Videos
	paths      []string
	unit       Unit
	files      []data.Set
	passedOver int // files that are no images or videos
}

// FindInputs lists files and folders.
func (f Faces) FindInputs(m *model.Model, videos Videos, paths []string, unit Unit) (*Inputs, error) {
	landmarks, err := data.ReadLandmarks(f.Landmarks)
	if err != nil {
		return nil, err
	}
	files, passedOver, err := data.ListInputs(paths, unit == Folders, landmarks)
	if err != nil {
		return nil, err
	}
	in := &Inputs{Loader: f.NewLoader(m.Input, videos.Detector, 0), model: m, videos: videos, paths: paths, unit: unit, files: files, passedOver: len(passedOver)}
	return in, in.Loader.Inspect(data.PhotosOf(files))
}

// areSets reports whether the files can be embedded as they are listed, without a look into them.
func (in *Inputs) areSets() bool {
	return in.unit != AllFaces && !slices.ContainsFunc(in.files, func(s data.Set) bool { return slices.ContainsFunc(s.Photos, data.Photo.IsVideo) })
}

// opened is what some files hold.
type opened struct {
	sets     []data.Set
	places   []Place // beside sets
	skipped  []error
	faceless int // files without a face, which is no fault where all faces are wanted
}

func (o *opened) add(set data.Set, place Place) {
	o.sets = append(o.sets, set)
	o.places = append(o.places, place)
}

// open looks into several files at once. The error is fatal.
func (in *Inputs) open(ctx context.Context, files []data.Set) (all opened, err error) {
	if in.areSets() {
		return opened{sets: files, places: make([]Place, len(files))}, nil
	}
	videos, done := in.videos.With(in.model)
	defer done()
	parts := make([]opened, len(files))
	err = parallel.For(len(files), func(i int) error {
		switch err := in.openOne(ctx, videos, files[i], &parts[i]); {
		case fault.IsFatal(err):
			return err
		case in.unit == AllFaces && errors.Is(err, detect.ErrNoFace):
			parts[i].faceless++
		case err != nil:
			parts[i].skipped = append(parts[i].skipped, fault.Unreadable{Path: files[i].Name, Cause: err})
		}
		return ctx.Err()
	})
	for _, part := range parts {
		all.sets = append(all.sets, part.sets...)
		all.places = append(all.places, part.places...)
		all.skipped = append(all.skipped, part.skipped...)
		all.faceless += part.faceless
	}
	return all, err
}

func (in *Inputs) openOne(ctx context.Context, videos Videos, file data.Set, into *opened) (err error) {
	switch first := file.Photos[0]; {
	case file.IsOneFile() && first.IsVideo():
		var people []videoTrack
		people, err = videos.peopleIn(ctx, first)
		for _, person := range people {
			into.add(person.set, videos.placeOf(person))
		}
	case in.unit == AllFaces:
		err = first.WithPicture(func(picture image.Image, _ []byte) error {
			faces, err := in.Loader.Faces(picture, first, true)
			for i, face := range faces {
				into.add(data.Set{Name: fmt.Sprintf("%s#%d", file.Name, i+1), Photos: []data.Photo{{Path: first.Path, Face: face}}}, placeOf(face))
			}
			return err
		})
	default: // in a folder's set, a video adds its main person
		if file.Photos, into.skipped, err = videos.WithFrames(ctx, file.Photos); len(file.Photos) > 0 {
			into.add(file, Place{})
		}
		return err
	}
	if err == nil && len(into.sets) == 0 {
		return detect.ErrNoFace
	}
	return err
}

// Preview renders the first photo of some of the sets under landmark noise, without those that give no face.
func (in *Inputs) Preview(ctx context.Context, noise float64, settings *config.Settings) (crops []byte, err error) {
	const mostFaces = 48
	some, err := in.open(ctx, sample.Evenly(in.files, mostFaces))
	if err != nil {
		return nil, err
	}
	fault.WarnSkipped(some.skipped)
	var shots []data.Shot
	for i, set := range sample.Evenly(some.sets, mostFaces) {
		shots = append(shots, data.Misaligned(&set.Photos[0], in.Loader.Crop, noise, settings.Seed+uint64(i))) // names may repeat
	}
	if all := max(len(in.files), len(some.sets)); all > mostFaces {
		logrus.Warnf("drawing %d of the %d photos, evenly spaced", len(shots), all)
	}
	crops, skipped := in.Loader.RenderReadable(shots)
	if err := fault.CheckUnreadable(skipped, len(shots), settings.Data.MaxUnreadable); err != nil {
		return nil, err
	}
	fault.WarnSkipped(skipped)
	return crops, nil
}
