// Package track follows faces through a video, by their motion and their looks.
package track

import (
	"cmp"
	"math/cmplx"
	"slices"

	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/sample"
)

// Track is one person in a video.
type Track struct {
	Frames     []Frame    // some of those that show the face, evenly spaced
	Sightings  []Sighting // all of them, in order
	Prominence float64    // summed over the sightings
}

// Frame is a face with some room around it, cut out of one frame of a video.
type Frame struct {
	Index     int // among the frames that were read
	JPEG      []byte
	Landmarks align.Landmarks // in the cut-out
}

// Sighting is where a face is at one time.
type Sighting struct {
	Seconds float64
	Box     align.Box
}

// Span is a start and an end, in seconds.
type Span = [2]float64

// longestGap is for how many seconds a face may be hidden.
const longestGap = 2.0

// Spans are the times at which sightings follow each other.
func Spans(sightings []Sighting, fps float64) (spans []Span) {
	for i, s := range sightings {
		if i == 0 || s.Seconds-sightings[i-1].Seconds > longestGap+1/fps {
			spans = append(spans, Span{s.Seconds, s.Seconds})
		}
		spans[len(spans)-1][1] = s.Seconds
	}
	return spans
}

// BoxAt is where a face is between its sightings, if it is in sight.
func BoxAt(sightings []Sighting, seconds, fps float64) (_ align.Box, isInSight bool) {
	if len(sightings) == 0 {
		return align.Box{}, false
	}
	next, _ := slices.BinarySearchFunc(sightings, seconds, func(s Sighting, at float64) int { return cmp.Compare(s.Seconds, at) })
	before, after := sightings[max(next-1, 0)], sightings[min(next, len(sightings)-1)]
	gap := after.Seconds - before.Seconds
	isSameFace := cmplx.Abs(after.Box.Centre()-before.Box.Centre()) < 2*before.Box.Side()
	if gap > 0 && gap < 3.5/fps && isSameFace {
		between := func(a, b float64) float64 { return a + (b-a)*(seconds-before.Seconds)/gap }
		a, b := before.Box, after.Box
		return align.Box{X: between(a.X, b.X), Y: between(a.Y, b.Y), Width: between(a.Width, b.Width), Height: between(a.Height, b.Height)}, true
	}
	for _, s := range []Sighting{after, before} {
		if max(s.Seconds-seconds, seconds-s.Seconds) <= 0.5/fps {
			return s.Box, true
		}
	}
	return align.Box{}, false
}

// Meets reports whether a frame shows both tracks, which are then two people.
func (t Track) Meets(other Track) bool {
	return slices.ContainsFunc(other.Sightings, func(s Sighting) bool {
		_, isShared := slices.BinarySearchFunc(t.Sightings, s, byTime)
		return isShared
	})
}

// Joined is both tracks as one, in whose frames each has its share of the time.
func (t Track) Joined(other Track, mostFrames int) Track {
	joined := Track{Sightings: slices.Concat(t.Sightings, other.Sightings), Prominence: t.Prominence + other.Prominence}
	own := max(min(mostFrames*len(t.Sightings)/len(joined.Sightings), mostFrames-1), 1)
	joined.Frames = slices.Concat(sample.Evenly(t.Frames, own), sample.Evenly(other.Frames, mostFrames-own))
	slices.SortFunc(joined.Frames, func(a, b Frame) int { return a.Index - b.Index })
	slices.SortFunc(joined.Sightings, byTime)
	return joined
}

func byTime(a, b Sighting) int { return cmp.Compare(a.Seconds, b.Seconds) }
