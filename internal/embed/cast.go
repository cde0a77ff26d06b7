package embed

import (
	"cmp"
	"context"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/data/track"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/model"
)

// recogniser lends a judge's model to a tracker.
type recogniser struct{ judge *Judge }

func (r recogniser) Describe(ctx context.Context, frame track.Frame) ([]float32, error) {
	cutOut, err := media.Decode(frame.JPEG)
	if err != nil {
		return nil, err
	}
	size := r.judge.Model.Input
	crop := make([]byte, size.Bytes())
	align.DetectedFace(cutOut, align.Detection{Landmarks: frame.Landmarks}, size).Render(align.View{}, crop)
	features, err := r.judge.worker.features(ctx, [][]byte{crop})
	if err != nil {
		return nil, fault.Fatal{Cause: err}
	}
	return model.Unit(features[0]), nil
}

// Continues asks for a little less than a verdict does: about one stranger in 150 reaches it.
func (r recogniser) Continues(score float64) bool {
	return r.judge.Model.Threshold.InUnits(score) >= 0.8
}

// cast gathers a video's tracks into people, as the tracks end.
type cast struct {
	judge      *Judge // without one, each track is a person
	mostFrames int
	roles      []*role
}

// role is one person's tracks.
type role struct {
	track.Track
	isJudged bool
	evidence Evidence // without a vector if the face is too poor
}

// add joins a role to the one that matches it best, and then tries the two together again.
func (c *cast) add(ctx context.Context, r *role) error {
	best, bestLead := -1, 0.0
	for i, other := range c.roles {
		if c.judge == nil || other.Meets(r.Track) {
			continue
		}
		lead, err := c.lead(ctx, r, other)
		if err != nil {
			return err
		}
		if lead >= bestLead {
			best, bestLead = i, lead
		}
	}
	if best < 0 {
		c.roles = append(c.roles, r)
		return nil
	}
	other := c.roles[best]
	c.roles = slices.Delete(c.roles, best, best+1)
	return c.add(ctx, &role{Track: other.Joined(r.Track, c.mostFrames)})
}

// lead is by how much two roles pass as one person. The more people a video has, the more chances a stranger gets.
func (c *cast) lead(ctx context.Context, a, b *role) (float64, error) {
	const mostFrames, wronglyJoined = 6, 0.01
	for _, r := range []*role{a, b} {
		if r.isJudged {
			continue
		}
		embedding, err := c.judge.embedSet(ctx, data.Set{Photos: framesOf("", "", sample.Evenly(r.Frames, mostFrames))})
		if err != nil {
			return 0, err
		}
		r.evidence = embedding.Evidence()
		r.isJudged = true
	}
	if a.evidence.Vector == nil || b.evidence.Vector == nil {
		return -1, nil
	}
	t := c.judge.Model.Threshold
	least, _ := t.ForSearch(len(c.roles), wronglyJoined)
	return model.Dot(a.evidence.Vector, b.evidence.Vector) - t.Raised(least, a.evidence.Margin+b.evidence.Margin), nil
}

// inOrder gives the people by their first appearance, and then from left to right.
func (c *cast) inOrder() (tracks []track.Track) {
	for _, r := range c.roles {
		tracks = append(tracks, r.Track)
	}
	slices.SortFunc(tracks, func(a, b track.Track) int {
		first, second := a.Sightings[0], b.Sightings[0]
		return cmp.Or(cmp.Compare(first.Seconds, second.Seconds), cmp.Compare(first.Box.X, second.Box.X))
	})
	return tracks
}
