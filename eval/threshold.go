package eval

import (
	"context"
	"fmt"
	"slices"

	"github.com/gridface/gridface/internal/fault"

	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/model"
)

// Calibration says which threshold is wanted.
type Calibration struct {
	FAR   float64
	Force bool // the people may have the names of those that the model was trained on, and the preprocessing is not checked
}

// Calibrate finds the threshold over all pairs of a benchmark's items, and saves it in the file that the model was built from.
func (t Test) Calibrate(ctx context.Context, file *model.File, benchmark Benchmark, c Calibration) (*model.Threshold, error) {
	if seen := benchmark.seenBy(t.Model); seen > 0 && !c.Force {
		return nil, fmt.Errorf("%d of these people have the names of people that the model was trained on, which would make the threshold too lax: "+
			"leave them out with --people, or use --force if only the names are the same", seen)
	}
	if !c.Force {
		if err := t.checkPreprocessing(file, benchmark); err != nil {
			return nil, err
		}
	}
	threshold, err := t.findThreshold(ctx, benchmark, c.FAR)
	if err != nil {
		return nil, err
	}
	file.Card.Threshold = threshold
	return threshold, file.Write(file.Path)
}

// findThreshold counts a set by its middle photo, unless the aggregator takes only sets:
// a threshold is for single photos, and margins raise it for sets.
func (t Test) findThreshold(ctx context.Context, benchmark Benchmark, far float64) (*model.Threshold, error) {
	if t.Model.Aggregator.Traits().MinFrames == 1 {
		benchmark.Items = slices.Clone(benchmark.Items)
		for i, item := range benchmark.Items {
			middle := len(item.Photos) / 2
			benchmark.Items[i].Photos = item.Photos[middle : middle+1]
		}
	}
	r := &run{Test: t, Benchmark: &benchmark}
	if err := r.embed(ctx); err != nil {
		return nil, err
	}
	vectors, _, err := r.pool(ByModel)
	if err != nil {
		return nil, err
	}
	fault.WarnSkipped(r.skipped)
	return AllPairs(ctx, t.Model.Device, vectors, r.people()).Calibrate(far)
}

// atThreshold gives the rates at the model's threshold, raised for sets as it is in a verdict.
func (r *run) atThreshold(part Part, comparisons Comparisons, curve Curve) (*Rates, error) {
	t := r.Model.Threshold
	margins := make([]float64, len(r.frames))
	for i, frames := range r.frames {
		margins[i] = embed.SetMargin(r.Model, frames)
	}
	if slices.Max(margins) == 0 {
		return new(curve.RatesFrom(t.Score)), nil
	}
	if !part.AllPairs {
		var listed []float64 // as Listed numbers the items
		for _, pair := range part.Pairs {
			listed = append(listed, margins[pair.A], margins[pair.B])
		}
		margins = listed
	}
	var passed Point
	err := comparisons.Each(func(item, first int, scores []float32) {
		for i, score := range scores {
			switch other := first + i; {
			case float64(score) < t.Score || float64(score) < t.Raised(t.Score, margins[item]+margins[other]):
			case comparisons.People[item] == comparisons.People[other]:
				passed.Genuine++
			default:
				passed.Impostors++
			}
		}
	})
	tar, far := curve.Rates(passed)
	return &Rates{TAR: tar, FAR: far}, err
}
