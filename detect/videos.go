package detect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/progress"
)

// Turning the videos among a job's files into sets of frames.

// allTracks returns a video's tracks in the order of their first appearance.
func (d *Detector) allTracks(ctx context.Context, video data.Photo, c config.Video) (tracks []Track, err error) {
	err = d.Tracks(ctx, video, c, func(track Track) error {
		tracks = append(tracks, track)
		return nil
	})
	slices.SortFunc(tracks, func(a, b Track) int { return a.Number - b.Number })
	return tracks, err
}

// WithFrames replaces each video among the photos with the frames of its main track.
// A video without one is skipped; the error is fatal.
func (d *Detector) WithFrames(ctx context.Context, photos []data.Photo, c config.Video) (all []data.Photo, skipped []error, err error) {
	if !slices.ContainsFunc(photos, data.Photo.IsVideo) {
		return photos, nil, nil
	}
	for _, photo := range photos {
		if !photo.IsVideo() {
			all = append(all, photo)
			continue
		}
		var main Track
		tracks, err := d.allTracks(ctx, photo, c)
		if err == nil {
			main, err = data.Main(tracks, func(t Track) float64 { return t.Prominence })
		}
		if all = append(all, main.Frames...); data.IsFatal(err) {
			return nil, nil, err
		} else if err != nil {
			skipped = append(skipped, data.Unreadable{Path: photo.Path, Cause: err})
		}
	}
	return all, skipped, nil
}

// SetsWithFrames makes a set of each track of a video that stands alone. In a folder's set, a video adds its main track.
func (d *Detector) SetsWithFrames(ctx context.Context, sets []data.Set, c config.Video) (all []data.Set, skipped []error, err error) {
	for _, set := range sets {
		if video := set.Photos[0]; !video.IsVideo() || video.Path != set.Name {
			var more []error
			if set.Photos, more, err = d.WithFrames(ctx, set.Photos, c); err != nil {
				return nil, nil, err
			}
			if skipped = append(skipped, more...); len(set.Photos) > 0 {
				all = append(all, set)
			}
			continue
		}
		tracks, err := d.allTracks(ctx, set.Photos[0], c)
		if data.IsFatal(err) {
			return nil, nil, err
		} else if err != nil || len(tracks) == 0 {
			skipped = append(skipped, data.Unreadable{Path: set.Name, Cause: cmp.Or(err, data.ErrNoFace)})
			continue
		}
		for _, track := range tracks {
			all = append(all, data.Set{Name: fmt.Sprintf("%s#%d", set.Name, track.Number), Photos: track.Frames})
		}
	}
	return all, skipped, nil
}

// PeopleWithFrames is WithFrames for a data set. It fails if too many of its files are skipped.
func (d *Detector) PeopleWithFrames(ctx context.Context, people data.People, c *config.Settings, display progress.Display) (data.People, []error, error) {
	if people.ArePacked() {
		return people, nil, nil
	}
	people, skipped, files := slices.Clone(people), make([][]error, len(people)), people.Count()
	bar := display.Start("tracking", 0, len(people))
	defer bar.Close()
	err := data.Parallel(len(people), func(i int) (err error) {
		people[i].Photos, skipped[i], err = d.WithFrames(ctx, people[i].Photos, c.Video)
		bar.Advance(1, len(people[i].Photos))
		return err
	})
	if err == nil {
		err = data.CheckUnreadable(slices.Concat(skipped...), files, c.Data.MaxUnreadable)
	}
	if err != nil {
		return nil, nil, err
	}
	return people.Filter(func(p data.Person) bool { return len(p.Photos) > 0 }), slices.Concat(skipped...), nil
}
