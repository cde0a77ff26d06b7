package embed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"sync"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/track"
	"github.com/gridface/gridface/internal/quality"
	"github.com/gridface/gridface/model"
)

// Judge is a pipeline for verdicts: it rates every face, leaves out the poor ones, and gives each vector its margin.
// It is safe for many goroutines.
type Judge struct {
	Pipeline
	Videos Videos
	// Identity names the model's weights.
	Identity func() (string, error)
}

// NewJudge returns a judge, which needs Close. Nobody else may use the model during its calls.
func NewJudge(m *model.Model, alignment load.Alignment, detector *detect.Detector, video config.Video) *Judge {
	alignment.Finder = detector
	alignment.Rated = true
	j := &Judge{Model: m, Loader: load.New(m.Input, alignment, 0), worker: newWorker(m)}
	j.Videos = Videos{Detector: detector, Settings: video, judge: j}
	j.Identity = sync.OnceValues(func() (identity string, err error) {
		err = j.worker.do(context.Background(), func() (err error) {
			identity, err = m.Identity()
			return err
		})
		return identity, err
	})
	return j
}

// Close ends the use of the model. Calls that come later, or are still waiting, fail.
func (j *Judge) Close() { j.worker.close() }

// Compare gives the score of two vectors, and the threshold that holds for them. Without a calibration that is NaN.
func (j *Judge) Compare(a, b Evidence) (score, threshold float64) {
	score = model.Dot(a.Vector, b.Vector)
	if t := j.Model.Threshold; t != nil {
		return score, t.Raised(t.Score, a.Margin+b.Margin)
	}
	return score, math.NaN()
}

// Subject is a face of a photo, a track of a video, or a folder. Its Err is nil, or says why it is too poor to judge.
type Subject struct {
	Embedding
	Place
	Among int // how many faces or tracks it was the main one of, if several
}

// Place is where and when a face is.
type Place struct {
	Box       *align.Box       `json:"box,omitempty"`   // of a detected face, or at the start of a track
	Times     []track.Span     `json:"times,omitempty"` // when a video shows the person
	Sightings []track.Sighting `json:"-"`
}

func placeOf(face *align.Face) (place Place) {
	if face.Detected != nil {
		place.Box = &face.Detected.Box
	}
	return place
}

func (v Videos) placeOf(t videoTrack) Place {
	return Place{Box: &t.Sightings[0].Box, Times: track.Spans(t.Sightings, v.Settings.FPS), Sightings: t.Sightings}
}

// InPicture gives the main face of a picture in memory, or all its faces.
func (j *Judge) InPicture(ctx context.Context, picture image.Image, all bool) ([]Subject, error) {
	faces, err := j.cut(picture, data.Photo{}, all)
	if err != nil {
		return nil, err
	}
	return j.ofFaces(ctx, faces)
}

// InFiles gives the main face or track of one file, or all of them. A folder gives one subject.
func (j *Judge) InFiles(ctx context.Context, files data.Set, all bool) ([]Subject, error) {
	first := files.Photos[0]
	switch {
	case !files.IsOneFile():
		subject, err := j.ofFolder(ctx, files)
		return []Subject{subject}, err
	case first.IsVideo() && all:
		return j.ofAllTracks(ctx, first)
	case first.IsVideo():
		subject, err := j.ofMainTrack(ctx, first)
		return []Subject{subject}, err
	}
	var faces []*align.Face
	err := first.WithPicture(func(picture image.Image, _ []byte) (err error) {
		faces, err = j.cut(picture, first, all)
		return err
	})
	if err != nil {
		return nil, err
	}
	return j.ofFaces(ctx, faces)
}

func (j *Judge) cut(picture image.Image, photo data.Photo, all bool) ([]*align.Face, error) {
	if err := j.Loader.CheckPicture(picture, photo); err != nil {
		return nil, err
	}
	return j.Loader.Faces(picture, photo, all)
}

func (j *Judge) ofFaces(ctx context.Context, faces []*align.Face) (subjects []Subject, err error) {
	sets := make([]data.Set, len(faces))
	for i, face := range faces {
		sets[i].Photos = []data.Photo{{Face: face}}
	}
	err = j.Embed(ctx, sets, true, func(embedding Embedding) error {
		face := embedding.Set.Photos[0].Face
		subject, err := subjectOf(embedding)
		subject.Among = face.Among
		subject.Place = placeOf(face)
		subjects = append(subjects, subject)
		return err
	})
	return subjects, err
}

func (j *Judge) ofFolder(ctx context.Context, files data.Set) (Subject, error) {
	if err := j.Loader.CheckFit(files.Photos); err != nil {
		return Subject{}, err
	}
	photos, skipped, err := j.Videos.WithFrames(ctx, files.Photos)
	if err != nil {
		return Subject{}, err
	}
	embedding := Embedding{Err: detect.ErrNoFace}
	if len(photos) > 0 {
		if embedding, err = j.embedSet(ctx, data.Set{Name: files.Name, Photos: photos}); err != nil {
			return Subject{}, err
		}
	}
	embedding.Skipped = slices.Concat(skipped, embedding.skippedFiles())
	if len(embedding.Used) == 0 {
		embedding.Err = fmt.Errorf("nothing in it gave a face to judge; first, %w", mostTelling(embedding.Skipped))
		embedding.Skipped = nil
	}
	if err := j.CheckOnePerson(embedding.byFile()); err != nil {
		return Subject{}, err
	}
	return subjectOf(embedding)
}

func (j *Judge) ofMainTrack(ctx context.Context, video data.Photo) (Subject, error) {
	main, among, err := j.Videos.mainTrack(ctx, video)
	if err != nil {
		return Subject{}, err
	}
	subject, err := j.ofTrack(ctx, main)
	if among > 1 {
		subject.Among = among
	}
	return subject, err
}

func (j *Judge) ofAllTracks(ctx context.Context, video data.Photo) ([]Subject, error) {
	people, err := j.Videos.peopleIn(ctx, video)
	if err != nil {
		return nil, err
	}
	subjects := make([]Subject, len(people))
	for i, person := range people {
		if subjects[i], err = j.ofTrack(ctx, person); err != nil {
			return nil, err
		}
	}
	return subjects, nil
}

func (j *Judge) ofTrack(ctx context.Context, person videoTrack) (Subject, error) {
	embedding, err := j.embedSet(ctx, person.set)
	subject, unusable := subjectOf(embedding)
	subject.Skipped = nil // any video has some poor frames, and they are not the user's files
	subject.Place = j.Videos.placeOf(person)
	return subject, cmp.Or(err, unusable)
}

func (j *Judge) embedSet(ctx context.Context, set data.Set) (result Embedding, err error) {
	err = j.Embed(ctx, []data.Set{set}, true, func(embedding Embedding) error {
		result = embedding
		return nil
	})
	return result, err
}

// subjectOf fails for a set without a vector, unless that is because its faces are poor.
func subjectOf(embedding Embedding) (Subject, error) {
	if len(embedding.Used) == 0 && len(embedding.Skipped) > 0 {
		embedding.Err = withoutPath(mostTelling(embedding.Skipped)) // the caller names the photo or video
		embedding.Skipped = nil
	}
	if errors.Is(embedding.Err, quality.ErrPoor) {
		return Subject{Embedding: embedding}, nil
	}
	return Subject{Embedding: embedding}, embedding.Err
}

// mostTelling prefers a face that was poor to a file that had none.
func mostTelling(failures []error) error {
	poor := slices.IndexFunc(failures, func(err error) bool { return errors.Is(err, quality.ErrPoor) })
	return failures[max(poor, 0)]
}
