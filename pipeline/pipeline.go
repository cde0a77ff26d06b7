// Package pipeline takes photos to vectors, with decoding running ahead of the model.
package pipeline

import (
	"context"
	"fmt"
	"runtime"
	"sort"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

// Pipeline joins a loader to a model.
type Pipeline struct {
	Model    *model.Model
	Loader   *data.Loader
	Mirror   bool // average each face's features with its mirror image's
	Progress progress.Display
}

func (p Pipeline) batchSize() int {
	if p.Model.Device != tensor.CPU {
		return 256
	}
	const cachedBytes = 48 * 128 * 128 * 3 // larger batches fall out of the CPU's cache
	return min(max(cachedBytes/p.Model.Input.Bytes(), 4), 128)
}

// Features calls visit for each of count shots in order, with its features or with why it has none.
func (p Pipeline) Features(ctx context.Context, count int, shotAt func(i int) data.Shot,
	visit func(i int, features []float32, failure error) error,
) error {
	runtime.LockOSThread() // each thread that computes gets its own workers and kernel cache
	defer runtime.UnlockOSThread()
	type rendered struct {
		pixels   []byte
		failures []error
	}
	size := p.batchSize()
	render := func(batch int) (r rendered) {
		shots := make([]data.Shot, min(size, count-batch*size))
		for i := range shots {
			shots[i] = shotAt(batch*size + i)
		}
		r.pixels, r.failures = p.Loader.Render(shots)
		return r
	}
	bar := p.Progress.Start("embedding", 0, count)
	defer bar.Close()
	for batch, r := range data.Ahead(0, (count+size-1)/size, render) {
		if err := ctx.Err(); err != nil {
			return err
		}
		features, err := p.Model.FrameFeatures(r.pixels, p.Mirror)
		if err != nil {
			return err
		}
		for i, failure := range r.failures {
			if data.IsFatal(failure) {
				return failure
			} else if failure != nil {
				features[i] = nil
			}
			if err := visit(batch*size+i, features[i], failure); err != nil {
				return err
			}
		}
		bar.Advance(len(features), len(features))
	}
	return nil
}

// AllFeatures returns the features of every shot, and fails if one is unreadable.
func (p Pipeline) AllFeatures(ctx context.Context, shots []data.Shot) ([][]float32, error) {
	all := make([][]float32, len(shots))
	err := p.Features(ctx, len(shots), func(i int) data.Shot { return shots[i] }, func(i int, features []float32, failure error) error {
		all[i] = features
		return failure
	})
	return all, err
}

// Embedding is the result for one set.
type Embedding struct {
	Set data.Set
	model.Pooled
	Skipped []error // frames that were unreadable
	Used    []int   // the other frames, to which Weights belong; only if weights were asked for
}

// Embed calls visit for each set in order. The memory that it needs does not grow with a set's length.
func (p Pipeline) Embed(ctx context.Context, sets []data.Set, withWeights bool, visit func(Embedding) error) error {
	ends, total := make([]int, len(sets)), 0
	for i, set := range sets {
		if len(set.Photos) == 0 {
			return fmt.Errorf("%s has no frames", set.Name)
		}
		total += len(set.Photos)
		ends[i] = total
	}
	locate := func(shot int) (set data.Set, frame int) {
		i := sort.SearchInts(ends, shot+1)
		return sets[i], shot - ends[i] + len(sets[i].Photos)
	}
	shotAt := func(shot int) data.Shot {
		set, frame := locate(shot)
		return data.Shot{Photo: &set.Photos[frame]}
	}
	c := collector{model: p.Model, withWeights: withWeights, visit: visit}
	err := p.Features(ctx, total, shotAt, func(shot int, features []float32, failure error) error {
		set, frame := locate(shot)
		return c.add(set, frame, features, failure)
	})
	if err != nil {
		return err
	}
	return c.flush()
}
