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

// Judge gives a judge whose Videos let a model say which tracks are one person. It needs Close.
func (v Videos) Judge(m *model.Model) *Judge {
	return NewJudge(m, load.Alignment{}, v.Detector, v.Settings)
}

// videoTrack is a track with its frames as photos.
type videoTrack struct {
	detect.Track
	photos []data.Photo
}

// eachTrack visits the tracks that are long enough for the model, as they end.
func (v Videos) eachTrack(ctx context.Context, video data.Photo, visit func(videoTrack) error) error {
	return v.Detector.Tracks(ctx, video.Path, v.Settings, func(track detect.Track) error {
		if v.judge != nil && len(track.Frames) < v.judge.Model.Aggregator.Traits().MinFrames {
			return nil
		}
		return visit(videoTrack{track, framesOf(video, track)})
	})
}

// appearance is one person's tracks in a video.
type appearance struct {
	best       videoTrack
	prominence float64    // of all the tracks
	embedding  *Embedding // of the first, once it is needed
}

// mainTrack is the best track of a video's main person, and the number of all tracks.
// Tracks that the model takes for one person count together, and not against each other.
func (v Videos) mainTrack(ctx context.Context, video data.Photo) (_ videoTrack, tracks int, err error) {
	var people []*appearance
	err = v.eachTrack(ctx, video, func(track videoTrack) error {
		tracks++
		next := &appearance{best: track, prominence: track.Prominence}
		for _, person := range people {
			isSame, err := v.areOnePerson(ctx, person, next)
			if err != nil {
				return err
			}
			if !isSame {
				continue
			}
			person.prominence += track.Prominence
			if track.Prominence > person.best.Prominence {
				person.best = track
			}
			return nil
		}
		people = append(people, next)
		return nil
	})
	if err != nil {
		return videoTrack{}, 0, err
	}
	main, err := detect.Main(people, func(person *appearance) float64 { return person.prominence })
	if err != nil {
		return videoTrack{}, 0, err
	}
	return main.best, tracks, nil
}

func (v Videos) areOnePerson(ctx context.Context, a, b *appearance) (bool, error) {
	if v.judge == nil || v.judge.Model.Threshold == nil {
		return false, nil
	}
	for _, person := range []*appearance{a, b} {
		if person.embedding != nil {
			continue
		}
		embedding, err := v.judge.embedSet(ctx, data.Set{Photos: person.best.photos})
		if err != nil {
			return false, err
		}
		person.embedding = &embedding
	}
	if a.embedding.Err != nil || b.embedding.Err != nil {
		return false, nil //nolint:nilerr // a track that cannot be judged stays apart
	}
	score, threshold := v.judge.Compare(a.embedding.Evidence(), b.embedding.Evidence())
	return score >= threshold, nil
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
		all = append(all, main.photos...)
	}
	return all, skipped, nil
}

// setsWithFrames makes a set of each track of a video that stands alone. In a folder's set, a video adds its main track.
func (v Videos) setsWithFrames(ctx context.Context, sets []data.Set) (all []data.Set, skipped []error, err error) {
	for _, set := range sets {
		if set.IsOneFile() && set.Photos[0].IsVideo() {
			tracks, err := v.trackSets(ctx, set.Photos[0])
			if fault.IsFatal(err) {
				return nil, nil, err
			}
			if err != nil {
				skipped = append(skipped, fault.Unreadable{Path: set.Name, Cause: err})
			}
			all = append(all, tracks...)
			continue
		}
		frames, more, err := v.WithFrames(ctx, set.Photos)
		if err != nil {
			return nil, nil, err
		}
		skipped = append(skipped, more...)
		if len(frames) > 0 {
			all = append(all, data.Set{Name: set.Name, Photos: frames})
		}
	}
	return all, skipped, nil
}

// trackSets gives a video's tracks in the order of their first appearance.
func (v Videos) trackSets(ctx context.Context, video data.Photo) (sets []data.Set, err error) {
	var tracks []videoTrack
	err = v.eachTrack(ctx, video, func(track videoTrack) error {
		tracks = append(tracks, track)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(tracks) == 0 {
		return nil, detect.ErrNoFace
	}
	slices.SortFunc(tracks, func(a, b videoTrack) int { return a.Number - b.Number })
	for _, track := range tracks {
		sets = append(sets, data.Set{Name: fmt.Sprintf("%s#%d", video.Path, track.Number), Photos: track.photos})
	}
	return sets, nil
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
