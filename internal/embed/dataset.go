package embed

import (
	"context"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/internal/progress"
)

// Faces is what the user has said of where the faces are. With neither field they are detected.
type Faces struct {
	Landmarks string // a CSV file
	Aligned   bool   // the images are crops
}

// Alignment is that for a loader, but for its detector.
func (f Faces) Alignment() load.Alignment {
	return load.Alignment{ByLandmarks: f.Landmarks != "", AsTheyAre: f.Aligned}
}

// NewLoader keeps up to cacheBytes of faces.
func (f Faces) NewLoader(crop config.Input, detector *detect.Detector, cacheBytes int) *load.Loader {
	alignment := f.Alignment()
	alignment.Finder = detector
	return load.New(crop, alignment, cacheBytes)
}

// Dataset names labelled photos and videos.
type Dataset struct {
	Faces
	Root       string // a folder with one sub-folder for each person, or a pack
	People     string // a file that lists those to keep; empty for all
	Unlabelled bool   // files need no person
}

// FindPeople lists the data set with its videos cut into frames. It logs and returns the videos that gave none.
func (d Dataset) FindPeople(ctx context.Context, videos Videos, maxUnreadable float64, display progress.Display) (data.People, []error, error) {
	landmarks, err := data.ReadLandmarks(d.Landmarks)
	if err != nil {
		return nil, nil, err
	}
	index := data.IndexPeople
	if d.Unlabelled {
		index = data.IndexWithStrangers
	}
	people, err := index(d.Root, d.People, landmarks)
	if err != nil {
		return nil, nil, err
	}
	return videos.PeopleWithFrames(ctx, people, maxUnreadable, display)
}
