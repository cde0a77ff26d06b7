package embed

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/track"
	"github.com/gridface/gridface/internal/fault"
)

// A folder's set is frames, but its owner knows it as files.

// byFile pools the frames of each video in a folder, so that a long one does not outvote the photos.
func (e Embedding) byFile() (files []Named) {
	nameOf := func(frame int) string { return SourceOf(e.Set.Photos[e.Used[frame]]) }
	for first, end := 0, 0; first < len(e.frames); first = end {
		for end < len(e.frames) && nameOf(end) == nameOf(first) {
			end++
		}
		files = append(files, Named{nameOf(first), pooledEvidence(nil, e.frames[first:end], evenly(end-first))})
	}
	return files
}

// skippedFiles names a video once, and only if none of its frames was used.
func (e Embedding) skippedFiles() (skipped []error) {
	isKnown := map[string]bool{}
	for _, position := range e.Used {
		isKnown[SourceOf(e.Set.Photos[position])] = true
	}
	failures := e.Skipped
	for position, photo := range e.Set.Photos {
		if _, isUsed := slices.BinarySearch(e.Used, position); isUsed {
			continue
		}
		if source := SourceOf(photo); !isKnown[source] {
			isKnown[source] = true
			skipped = append(skipped, fault.Unreadable{Path: source, Cause: withoutPath(failures[0])})
		}
		failures = failures[1:]
	}
	return skipped
}

func withoutPath(failure error) error {
	if unreadable, ok := errors.AsType[fault.Unreadable](failure); ok {
		return unreadable.Cause
	}
	return failure
}

// SourceOf is the path of the video that a frame is from, or of a photo itself.
func SourceOf(photo data.Photo) string {
	if mark := strings.LastIndex(photo.Path, "#"); photo.Content != nil && mark >= 0 {
		return photo.Path[:mark]
	}
	return photo.Path
}

// framesOf gives a track's frames as photos, whose paths SourceOf knows.
func framesOf(trackName, videoName string, frames []track.Frame) []data.Photo {
	photos := make([]data.Photo, len(frames))
	for i, frame := range frames {
		name := fmt.Sprintf("/%06d", frame.Index)
		photos[i] = data.Photo{Path: trackName + name, Name: videoName + name, Content: frame.JPEG, Landmarks: &frame.Landmarks}
	}
	return photos
}
