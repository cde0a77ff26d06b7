package pipeline

import (
	"errors"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/detect"
)

// A folder's set is frames, but its owner knows it as files.

// byFile pools the frames of each video in a folder, so that a long one does not outvote the photos.
func (e Embedding) byFile() (files []Named) {
	nameOf := func(frame int) string { return detect.SourceOf(e.Set.Photos[e.Used[frame]]) }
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
		isKnown[detect.SourceOf(e.Set.Photos[position])] = true
	}
	failures := e.Skipped
	for position, photo := range e.Set.Photos {
		if _, isUsed := slices.BinarySearch(e.Used, position); isUsed {
			continue
		}
		if source := detect.SourceOf(photo); !isKnown[source] {
			isKnown[source] = true
			skipped = append(skipped, data.Unreadable{Path: source, Cause: withoutPath(failures[0])})
		}
		failures = failures[1:]
	}
	return skipped
}

func withoutPath(failure error) error {
	if unreadable, ok := errors.AsType[data.Unreadable](failure); ok {
		return unreadable.Cause
	}
	return failure
}
