package embed

import (
	"context"
	"fmt"
	"slices"

	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/model"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/data/track"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/progress"
)

// Videos turns the videos among a job's files into frames. It is safe for many goroutines.
type Videos struct {
	Detector *detect.Detector
	Settings config.Video
	judge    *Judge // tells which tracks are one person; nil in a job without a model
}

// With lets a model say which tracks are one person, until done is called. Meanwhile nobody else may use it during their calls.
func (v Videos) With(m *model.Model) (_ Videos, done func()) {
	judge := NewJudge(m, load.Alignment{}, v.Detector, v.Settings)
	return judge.Videos, judge.Close
}

// videoTrack is a person in a video, with their frames as photos.
type videoTrack struct {
	track.Track
	set data.Set // named by the person's number
}

// peopleIn gives a video's people in the order of their first appearance, but for those whom it shows too briefly for the model.
func (v Videos) peopleIn(ctx context.Context, video data.Photo) (people []videoTrack, err error) {
	tracker := track.Tracker{Detector: v.Detector, Settings: v.Settings}
	c := cast{mostFrames: v.Settings.MaxFrames}
	if v.judge != nil && v.judge.CanCompareFrames() {
		tracker.Recogniser = recogniser{v.judge}
		c.judge = v.judge
	}
	if err := tracker.Follow(ctx, video.Path, func(t track.Track) error { return c.add(ctx, &role{Track: t}) }); err != nil {
		return nil, err
	}
	for _, t := range c.inOrder() {
		if v.judge == nil || len(t.Frames) >= v.judge.Model.Aggregator.Traits().MinFrames {
			name := fmt.Sprintf("%s#%d", video.Path, len(people)+1)
			people = append(people, videoTrack{t, data.Set{Name: name, Photos: framesOf(name, video.Name, t.Frames)}})
		}
	}
	return people, nil
}

// mainTrack is a video's main person, and the number of all its people.
func (v Videos) mainTrack(ctx context.Context, video data.Photo) (_ videoTrack, among int, err error) {
	people, err := v.peopleIn(ctx, video)
	if err != nil {
		return videoTrack{}, 0, err
	}
	main, err := detect.Main(people, func(person videoTrack) float64 { return person.Prominence })
	return main, len(people), err
}

// WithFrames replaces each video among the photos with the frames of its main track.
// A video without one is skipped; the error is fatal.
func (v Videos) WithFrames(ctx context.Context, photos []data.Photo) (all []data.Photo, skipped []error, err error) {
	if !slices.ContainsFunc(photos, data.Photo.IsVideo) {
		return photos, nil, nil
	}
	for _, photo := range photos {
		if !photo.IsVideo() {
			all = append(all, photo)
			continue
		}
		main, _, err := v.mainTrack(ctx, photo)
		if fault.IsFatal(err) {
			return nil, nil, err
		}
		if err != nil {
			skipped = append(skipped, fault.Unreadable{Path: photo.Path, Cause: err})
		}
		all = append(all, main.set.Photos...)
	}
	return all, skipped, nil
}

// PeopleWithFrames is WithFrames for a data set, of which it returns a copy. It logs and returns the videos that gave
// no frames, and fails if they are more than a share of the files.
func (v Videos) PeopleWithFrames(ctx context.Context, people data.People, maxUnreadable float64, display progress.Display) (data.People, []error, error) {
	if people.ArePacked() {
		return people, nil, nil
	}
	cut := slices.Clone(people)
	skippedByPerson := make([][]error, len(people))
	bar := display.Start("tracking", 0, len(people))
	defer bar.Close()
	err := parallel.For(len(people), func(i int) (err error) {
		cut[i].Photos, skippedByPerson[i], err = v.WithFrames(ctx, people[i].Photos)
		bar.Advance(1, len(cut[i].Photos))
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	skipped := slices.Concat(skippedByPerson...)
	if err := fault.CheckUnreadable(skipped, people.Count(), maxUnreadable); err != nil {
		return nil, nil, err
	}
	fault.WarnSkipped(skipped)
	return cut.Filter(func(p data.Person) bool { return len(p.Photos) > 0 }), skipped, nil
}
