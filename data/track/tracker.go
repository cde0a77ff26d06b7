package track

import (
	"cmp"
	"context"
	"image"
	"maps"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/model"
)

// Recogniser is a model's part in tracking.
type Recogniser interface {
	// Describe gives a face's unit vector.
	Describe(ctx context.Context, frame Frame) ([]float32, error)
	// Continues reports whether a score is high enough for a face that has also stayed in its place.
	Continues(score float64) bool
}

// Tracker says how videos are followed. It is safe for many goroutines.
type Tracker struct {
	Detector   *detect.Detector
	Settings   config.Video
	Recogniser Recogniser // nil to go by the pixels alone
}

// Mean changes between thumbnails, in levels of 0–255.
const (
	cutChange  = 20 // of the scene
	faceChange = 24 // of a face's box, beyond which it may be another face
	unchanged  = 10 // of an aligned face, below which it is the same one, whatever the rest of the frame does
	drifted    = 18 // of an aligned face since it was last recognised, as in a slow dissolve
)

// following is a Tracker at work on one video.
type following struct {
	Tracker
	visit  func(Track) error
	search search
	active []*tracklet
	scene  thumbnail
	frames int
}

// Follow calls visit for each face's way through a shot, as it ends. Where in doubt it starts another track,
// as a model can join two tracks, and nothing can part two people.
func (t Tracker) Follow(ctx context.Context, path string, visit func(Track) error) error {
	f := &following{Tracker: t, visit: visit, search: search{detector: t.Detector, settings: t.Settings}}
	err := media.Frames(ctx, path, t.Settings, func(index int, picture image.Image) error { return f.advance(ctx, index, picture) })
	if err != nil {
		return err
	}
	return f.end(func(*tracklet) bool { return true })
}

func (f *following) advance(ctx context.Context, index int, picture image.Image) error {
	f.frames++
	scene := thumbnailOf(picture)
	change := f.scene.difference(scene) // 0 for the first frame
	isCut := change > cutChange
	f.scene = scene
	if err := f.end(func(t *tracklet) bool { return float64(index-t.last.frame.Index-1) > longestGap*f.Settings.FPS }); err != nil {
		return err
	}
	found, err := f.search.in(picture, change)
	if err != nil {
		return err
	}
	seen := make([]*observation, len(found))
	for i, face := range found {
		if seen[i], err = observe(index, picture, face); err != nil {
			return err
		}
	}
	owners, err := f.assign(ctx, seen, isCut)
	if err != nil {
		return err
	}
	for _, o := range seen {
		owner := owners[o]
		if owner == nil {
			owner = f.begin(o, owners, isCut)
		}
		owner.add(o, float64(index)/f.Settings.FPS, o.Prominence(picture.Bounds()), f.Settings.MaxFrames)
	}
	return f.end(func(t *tracklet) bool { return isCut && t.last.frame.Index != index })
}

// How far a face may be from its track, in sides: to count as in its place, and at all.
const inPlace, inReach = 1, 2

// assign gives faces to tracklets, the nearest pairs first.
func (f *following) assign(ctx context.Context, seen []*observation, isCut bool) (map[*observation]*tracklet, error) {
	type pair struct {
		t *tracklet
		o *observation
	}
	var pairs []pair
	for _, t := range f.active {
		for _, o := range seen {
			if t.distance(o) < inReach {
				pairs = append(pairs, pair{t, o})
			}
		}
	}
	// Of two that share a place, the longer has the first claim.
	cost := func(p pair) float64 { return p.t.distance(p.o) + 1/float64(len(p.t.Sightings)) }
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(cost(a), cost(b)) })
	owners, isTaken := map[*observation]*tracklet{}, map[*tracklet]bool{}
	for _, p := range pairs {
		if owners[p.o] != nil || isTaken[p.t] {
			continue
		}
		isSame, err := f.continues(ctx, p.t, p.o, isCut)
		if err != nil {
			return nil, err
		}
		if isSame {
			owners[p.o] = p.t
			isTaken[p.t] = true
		}
	}
	return owners, nil
}

// continues asks the model only about a face that has changed.
func (f *following) continues(ctx context.Context, t *tracklet, o *observation, isCut bool) (bool, error) {
	isUnchanged := o.frame.Index == t.last.frame.Index+1 && o.portrait.difference(t.last.portrait) < unchanged
	switch {
	case isUnchanged && (f.Recogniser == nil || o.portrait.difference(t.checked.portrait) < drifted):
		return true, nil
	case isCut && !isUnchanged:
		return false, nil
	case f.Recogniser != nil:
		return f.recognises(ctx, t, o)
	}
	looksAlike := slices.ContainsFunc(t.looks, func(look thumbnail) bool { return o.look.difference(look) <= faceChange })
	return looksAlike && t.distance(o) < inPlace, nil
}

func (f *following) recognises(ctx context.Context, t *tracklet, o *observation) (_ bool, err error) {
	for _, face := range []*observation{t.checked, o} {
		if face.vector != nil {
			continue
		}
		if face.vector, err = f.Recogniser.Describe(ctx, face.frame); err != nil {
			return false, err
		}
	}
	if t.sum == nil {
		t.sum = slices.Clone(t.checked.vector)
	}
	if !f.Recogniser.Continues(model.Dot(o.vector, model.Unit(t.sum))) {
		return false, nil
	}
	model.Add(t.sum, o.vector)
	t.checked = o
	return true, nil
}

// begin starts a tracklet, and notes those whose place it has taken.
func (f *following) begin(o *observation, owners map[*observation]*tracklet, isCut bool) *tracklet {
	fresh := &tracklet{keepEach: 1, checked: o}
	goingOn := slices.Collect(maps.Values(owners))
	for _, t := range f.active {
		if !isCut && t.last.frame.Index < o.frame.Index && !slices.Contains(goingOn, t) && t.distance(o) < inPlace {
			t.rivals = append(t.rivals, fresh)
			fresh.rivals = append(fresh.rivals, t)
		}
	}
	f.active = append(f.active, fresh)
	return fresh
}

func (f *following) end(isOver func(*tracklet) bool) error {
	for _, t := range f.active {
		if !isOver(t) {
			continue
		}
		isNoise := f.frames > 1 && t.isNoise(f.Settings.FPS)
		t.rivals = nil // or each would keep all before it in memory
		if isNoise {
			continue
		}
		if err := f.visit(t.Track); err != nil {
			return err
		}
	}
	f.active = slices.DeleteFunc(f.active, isOver)
	return nil
}
