package face

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/detect"
)

// EmbedFile gives the vector of a photo's main face, of a video's main track, or of a folder of one person's files.
func (r *Recognizer) EmbedFile(ctx context.Context, path string) (Subject, error) {
	subjects, err := r.embedPath(ctx, path, false)
	if err != nil {
		return Subject{}, err
	}
	return subjects[0], nil
}

// EmbedAllInFile gives a vector for each face of a photo or each track of a video. A folder gives one, as in EmbedFile.
func (r *Recognizer) EmbedAllInFile(ctx context.Context, path string) ([]Subject, error) {
	return r.embedPath(ctx, path, true)
}

func (r *Recognizer) embedPath(ctx context.Context, path string, all bool) (subjects []Subject, err error) {
	sets, err := data.FindInputs([]string{path}, true, r.landmarks)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	switch photos := sets[0].Photos; {
	case photos[0].IsVideo() && !info.IsDir():
		subjects, err = r.embedVideo(ctx, photos[0], all)
	case info.IsDir() || r.landmarks != nil:
		subjects = make([]Subject, 1)
		subjects[0], err = r.embedSet(ctx, photos)
	default:
		subjects, err = r.embedPhoto(ctx, photos[0], all)
	}
	if data.IsFatal(err) {
		return nil, err
	} else if err != nil {
		return nil, data.Unreadable{Path: path, Cause: err}
	}
	for i := range subjects {
		subjects[i].Source = path
	}
	return subjects, nil
}

func (r *Recognizer) embedPhoto(ctx context.Context, photo data.Photo, all bool) ([]Subject, error) {
	decoded, err := photo.Decode()
	if err != nil {
		return nil, err
	}
	return r.embedImage(ctx, decoded, all)
}

func (r *Recognizer) embedSet(ctx context.Context, photos []data.Photo) (subject Subject, err error) {
	if photos, subject.Skipped, err = r.detector.WithFrames(ctx, photos, r.settings.Video); err != nil {
		return subject, err
	}
	var frames [][]float32
	for part := range slices.Chunk(photos, largestBatch) {
		shots := make([]data.Shot, len(part))
		for i := range part {
			shots[i].Photo = &part[i]
		}
		pixels, skipped := r.loader.RenderReadable(shots)
		if i := slices.IndexFunc(skipped, data.IsFatal); i >= 0 {
			return subject, skipped[i]
		}
		features, err := r.batcher.features(ctx, slices.Collect(slices.Chunk(pixels, r.model.Input.Bytes())))
		if err != nil {
			return subject, err
		}
		frames, subject.Skipped = append(frames, features...), append(subject.Skipped, skipped...)
	}
	if subject.Frames = len(frames); len(frames) == 0 {
		return subject, fmt.Errorf("nothing in it gave a face; first, %w", subject.Skipped[0])
	}
	subject.Embedding, err = r.pool(ctx, frames)
	return subject, err
}

func (r *Recognizer) embedVideo(ctx context.Context, video data.Photo, all bool) (subjects []Subject, err error) {
	err = r.detector.Tracks(ctx, video, r.settings.Video, func(track detect.Track) error {
		if len(track.Frames) < r.model.Aggregator.Traits().MinFrames {
			return nil
		}
		subject, err := r.embedSet(ctx, track.Frames)
		subject.Box, subject.Seconds, subject.prominence = &track.Box, &[2]float64{track.Start, track.End}, track.Prominence
		subjects = append(subjects, subject)
		return err
	})
	if err != nil || all {
		slices.SortStableFunc(subjects, func(a, b Subject) int { return slices.Compare(a.Seconds[:1], b.Seconds[:1]) })
		return subjects, err
	}
	main, err := r.mainTrack(subjects)
	return []Subject{main}, err
}

// mainTrack is the most prominent one. Tracks that the model takes for the same person count with it, not against it.
func (r *Recognizer) mainTrack(tracks []Subject) (Subject, error) {
	prominence := func(s Subject) float64 { return s.prominence }
	var people []Subject
	for _, track := range slices.SortedStableFunc(slices.Values(tracks), func(a, b Subject) int { return cmp.Compare(b.prominence, a.prominence) }) {
		if same := slices.IndexFunc(people, func(p Subject) bool { return r.Compare(p, track).Outcome == Same }); same >= 0 {
			people[same].prominence += track.prominence
		} else {
			people = append(people, track)
		}
	}
	main, err := data.Main(people, prominence)
	if len(tracks) > 1 {
		main.Among = len(tracks)
	}
	return main, err
}
