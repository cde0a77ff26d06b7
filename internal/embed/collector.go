package embed

import (
	"context"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
)

// collector gathers frames into sets. Short sets wait to be aggregated together, and long ones stream.
type collector struct {
	Pipeline
	withWeights bool
	visit       func(Embedding) error

	waiting  []Embedding
	features [][][]float32 // of the waiting sets
	held     int
	stream   *model.Stream // of the last waiting set, if it is long
}

func (c *collector) add(ctx context.Context, set data.Set, position int, f frame) error {
	if position == 0 {
		if err := c.begin(ctx, set); err != nil {
			return err
		}
	}
	last := len(c.waiting) - 1
	current := &c.waiting[last]
	if f.err != nil {
		current.Skipped = append(current.Skipped, f.err)
		return nil //nolint:nilerr // the set goes on without this frame
	}
	if c.withWeights {
		current.Used = append(current.Used, position)
	}
	if c.worker != nil {
		current.frames = append(current.frames, Evidence{model.Unit(f.features), f.margin})
	}
	if c.stream != nil {
		return c.worker.do(ctx, func() error { return c.stream.Add(f.features) })
	}
	c.features[last] = append(c.features[last], f.features)
	return nil
}

func (c *collector) begin(ctx context.Context, set data.Set) error {
	if c.held+len(set.Photos) > model.PartFrames {
		if err := c.flush(ctx); err != nil {
			return err
		}
	}
	c.waiting = append(c.waiting, Embedding{Set: set})
	c.features = append(c.features, nil)
	c.held += len(set.Photos)
	if len(set.Photos) > model.PartFrames {
		c.stream = c.Model.NewStream(len(set.Photos), c.withWeights)
	}
	return nil
}

func (c *collector) flush(ctx context.Context) error {
	var pooled []model.Pooled
	err := c.worker.do(ctx, func() (err error) {
		pooled, err = c.Model.Pool(c.features)
		if err != nil || c.stream == nil {
			return err
		}
		pooled[0], err = c.stream.Finish()
		return err
	})
	if err != nil {
		return err
	}
	for i, e := range c.waiting {
		e.Pooled = pooled[i]
		if e.frames != nil && e.Err == nil {
			e.margin = setMargin(c.Model, e.frames, func(frame int) float64 { return float64(e.Weights[frame]) })
		}
		if err := c.visit(e); err != nil {
			return err
		}
	}
	c.waiting = nil
	c.features = nil
	c.stream = nil
	c.held = 0
	return nil
}
