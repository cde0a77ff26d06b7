package track

import (
	"math/cmplx"
	"slices"
)

// tracklet is a track that is still being followed.
type tracklet struct {
	Track
	last     *observation
	velocity complex128 // in pixels a frame
	scores   float64    // the detector's, summed
	keepEach int

	looks   []thumbnail  // the latest few, as a hand may cover the last
	checked *observation // the last whose identity was certain
	sum     []float32    // of the vectors so far
	rivals  []*tracklet  // that took its place, or whose place it took
}

// distance is how far a face is from where the tracklet was heading or from where it stood, in sides of a face.
func (t *tracklet) distance(o *observation) float64 {
	ahead := t.last.Centre() + t.velocity*complex(float64(o.frame.Index-t.last.frame.Index), 0)
	away := min(cmplx.Abs(o.Centre()-ahead), cmplx.Abs(o.Centre()-t.last.Centre()))
	growth := max(o.Side()/t.last.Side(), t.last.Side()/o.Side()) - 1
	return away/t.last.Side() + growth
}

func (t *tracklet) add(o *observation, seconds, prominence float64, mostFrames int) {
	const mostLooks = 10
	if t.last != nil {
		step := (o.Centre() - t.last.Centre()) / complex(float64(o.frame.Index-t.last.frame.Index), 0)
		t.velocity = (t.velocity + step) / 2
	}
	if len(t.Sightings)%t.keepEach == 0 {
		t.keep(o.frame, mostFrames)
	}
	t.last = o
	t.Sightings = append(t.Sightings, Sighting{seconds, o.Box})
	t.Prominence += prominence
	t.scores += o.Score
	t.looks = append(t.looks[max(len(t.looks)-mostLooks+1, 0):], o.look)
}

// keep halves the frames whenever they are too many.
func (t *tracklet) keep(frame Frame, mostFrames int) {
	t.Frames = append(t.Frames, frame)
	if len(t.Frames) <= mostFrames {
		return
	}
	for i := 0; i < len(t.Frames); i += 2 {
		t.Frames[i/2] = t.Frames[i]
	}
	t.Frames = t.Frames[:(len(t.Frames)+1)/2]
	t.keepEach *= 2
}

// doubtfulScore is the detector's for much that is no face.
const doubtfulScore = 0.85

// isNoise is true for a doubtful face that was seen once, and for one that stood in for a longer track for a moment.
// That is nearly always its face behind a hand. It might be someone else's, so it is dropped and not joined.
func (t *tracklet) isNoise(fps float64) bool {
	const clearScore, moment, instant = 0.9, 1.5, 0.6
	seen := len(t.Sightings)
	score, seconds := t.scores/float64(seen), float64(seen)/fps
	stoodInFor := func(rival *tracklet) bool {
		isEnclosed := rival.Sightings[0].Seconds < t.Sightings[0].Seconds && rival.last.frame.Index > t.last.frame.Index
		return len(rival.Sightings) > seen && (seconds <= moment && score < clearScore || seconds <= instant && isEnclosed)
	}
	return seen == 1 && score < doubtfulScore || slices.ContainsFunc(t.rivals, stoodInFor)
}
