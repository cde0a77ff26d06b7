// Package embed is the one way from files and images to vectors, for every command, training and the Go API.
package embed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sort"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/model"
)

// Pipeline joins a loader to a model.
type Pipeline struct {
	Model    *model.Model
	Loader   *load.Loader
	Mirror   bool // average each face's features with its mirror image's
	Progress progress.Display
	Group    *cluster.Group // processes that make the same call, and each compute a part; or nil

	worker *worker // a Judge's, or nil
}

// frame is the result for one shot.
type frame struct {
	features []float32
	margin   float64 // only from a Judge
	err      error   // why it has no features
}

// frames calls visit for each of count shots in order.
func (p Pipeline) frames(ctx context.Context, count int, shotAt func(i int) data.Shot, visit func(i int, f frame) error) error {
	if p.worker == nil {
		return p.Features(ctx, count, shotAt, func(i int, features []float32, failure error) error {
			return visit(i, frame{features: features, err: failure})
		})
	}
	for first := 0; first < count; first += largestBatch {
		shots := make([]data.Shot, min(largestBatch, count-first))
		for i := range shots {
			shots[i] = shotAt(first + i)
		}
		frames, err := p.ratedFrames(ctx, shots)
		if err != nil {
			return err
		}
		for i, f := range frames {
			if err := visit(first+i, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// Features calls visit for each of count shots in order, with its features or with why it has none.
// Decoding runs ahead of the model.
func (p Pipeline) Features(ctx context.Context, count int, shotAt func(i int) data.Shot,
	visit func(i int, features []float32, failure error) error,
) error {
	runtime.LockOSThread() // each thread that computes gets its own workers and kernel cache
	defer runtime.UnlockOSThread()
	type rendered struct {
		pixels   []byte
		failures []error
	}
	sizes, err := cluster.AllGather(p.Group, p.Model.BatchSize()) // machines may differ
	if err != nil {
		return err
	}
	size := sizes[0] * p.Group.Size()
	render := func(batch int) (r rendered) {
		first, end := p.Group.Share(min(size, count-batch*size))
		shots := make([]data.Shot, end-first)
		for i := range shots {
			shots[i] = shotAt(batch*size + first + i)
		}
		r.pixels, r.failures = p.Loader.Render(shots)
		return r
	}
	bar := p.Progress.Start("embedding", 0, count)
	defer bar.Close()
	for batch, r := range parallel.Ahead(0, (count+size-1)/size, render) {
		features, failures, err := p.compute(ctx, r.pixels, r.failures)
		if err != nil {
			return err
		}
		for i, failure := range failures {
			if failure != nil {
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

// compute takes this process's part of a batch, and gives the features and failures of all of it.
func (p Pipeline) compute(ctx context.Context, pixels []byte, failures []error) (features [][]float32, _ []error, err error) {
	if i := slices.IndexFunc(failures, fault.IsFatal); i >= 0 {
		return nil, nil, failures[i]
	}
	if ctx.Err() == nil {
		features, err = p.Model.FrameFeatures(pixels, p.Mirror)
	}
	if p.Group == nil || err != nil {
		return features, failures, cmp.Or(err, ctx.Err())
	}
	type part struct {
		Features [][]float32
		Failures map[int]string
		Stopping bool
	}
	own := part{features, map[int]string{}, ctx.Err() != nil}
	for i, failure := range failures {
		if failure != nil {
			own.Failures[i] = failure.Error()
		}
	}
	parts, err := cluster.AllGather(p.Group, own)
	if err != nil {
		return nil, nil, err
	}
	var allFeatures [][]float32
	var allFailures []error
	for _, part := range parts {
		if part.Stopping {
			return nil, nil, context.Canceled
		}
		texts := make([]error, len(part.Features))
		for i, text := range part.Failures {
			texts[i] = errors.New(text)
		}
		allFeatures = append(allFeatures, part.Features...)
		allFailures = append(allFailures, texts...)
	}
	return allFeatures, allFailures, nil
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

	// Only a Judge gives these.
	frames []Evidence // of the frames in Used
	margin float64
}

// Embed calls visit for each set in order. Without weights, the memory that it needs does not grow with a set's length.
func (p Pipeline) Embed(ctx context.Context, sets []data.Set, withWeights bool, visit func(Embedding) error) error {
	ends := make([]int, len(sets))
	total := 0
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
	c := collector{Pipeline: p, withWeights: withWeights, visit: visit}
	err := p.frames(ctx, total, shotAt, func(shot int, f frame) error {
		set, position := locate(shot)
		return c.add(ctx, set, position, f)
	})
	if err != nil {
		return err
	}
	return c.flush(ctx)
}
