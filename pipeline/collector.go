package pipeline

import (
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
)

// collector gathers frames into sets. Short sets wait to be aggregated together, and long ones stream.
type collector struct {
	model       *model.Model
	withWeights bool
	visit       func(Embedding) error

	waiting []Embedding
	frames  [][][]float32 // of the waiting sets
	held    int
	stream  *model.Stream // of the last waiting set, if it is long
}

func (c *collector) add(set data.Set, frame int, features []float32, failure error) error {
	if frame == 0 {
		if err := c.begin(set); err != nil {
			return err
		}
	}
	last := len(c.waiting) - 1
	current := &c.waiting[last]
	if failure != nil {
		current.Skipped = append(current.Skipped, failure)
		return nil
	}
	if c.withWeights {
		current.Used = append(current.Used, frame)
	}
	if c.stream != nil {
		return c.stream.Add(features)
	}
	c.frames[last] = append(c.frames[last], features)
	return nil
}

func (c *collector) begin(set data.Set) error {
	if c.held+len(set.Photos) > model.PartFrames {
		if err := c.flush(); err != nil {
			return err
		}
	}
	c.waiting, c.frames, c.held = append(c.waiting, Embedding{Set: set}), append(c.frames, nil), c.held+len(set.Photos)
	if len(set.Photos) > model.PartFrames {
		c.stream = c.model.NewStream(len(set.Photos), c.withWeights)
	}
	return nil
}

func (c *collector) flush() error {
	pooled, err := c.model.Pool(c.frames)
	if err == nil && c.stream != nil {
		pooled[0], err = c.stream.Finish()
	}
	for i := 0; err == nil && i < len(pooled); i++ {
		c.waiting[i].Pooled = pooled[i]
		err = c.visit(c.waiting[i])
	}
	c.waiting, c.frames, c.held, c.stream = nil, nil, 0, nil
	return err
}
