package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/seeded"
)

// Test says how a model meets a benchmark.
type Test struct {
	embed.Pipeline
	Poolings      []Pooling // none for the usual one
	LandmarkNoise float64
	Clips         *float64 // a severity at which each item becomes a clip simulated from its first photo
	Seed          uint64
	MaxUnreadable float64
	FindMistakes  bool
	Groups        []data.Group // whose error rates are wanted, on single photos without their mirror images
}

// ClipFrames is the length of a simulated clip.
const ClipFrames = 16

type run struct {
	Test
	*Benchmark
	frames  [][][]float32 // by item
	images  int
	skipped []error
}

// Run embeds each image once, and gives a result for each pooling.
func (t Test) Run(ctx context.Context, benchmark Benchmark) (results []*Result, err error) {
	r := &run{Test: t, Benchmark: &benchmark}
	if err := r.embed(ctx); err != nil {
		return nil, err
	}
	poolings := t.Poolings
	if poolings == nil && t.Model.Card.Aggregator.Name == "mean" {
		poolings = []Pooling{cmp.Or(benchmark.Pooling, ByMean)}
	} else if poolings == nil {
		poolings = []Pooling{ByModel}
	}
	for _, pooling := range poolings {
		result, err := r.score(ctx, pooling)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

// Shot is how the test shows a photo. Frame counts only in a simulated clip.
func (t Test) Shot(photo *data.Photo, frame int) data.Shot {
	if t.Clips == nil {
		return data.Misaligned(photo, t.Model.Input, t.LandmarkNoise, t.Seed)
	}
	name := photo.Name
	if photo.IsPacked() { // a person's records share their name
		name = filepath.Base(photo.String())
	}
	random := seeded.Random(t.Seed, name, frame)
	view := align.ClipFrame(random, t.Model.Input, *t.Clips)
	more := align.Misalign(random, t.Model.Input, t.LandmarkNoise)
	view.Misalignment.Scale += more.Scale
	view.Misalignment.Shift += more.Shift
	return data.Shot{Photo: photo, View: view}
}

func (r *run) embed(ctx context.Context) error {
	if err := r.Loader.Inspect(r.Photos); err != nil {
		return err
	}
	views := 1
	r.Items = slices.Clone(r.Items)
	if r.Clips != nil {
		views = ClipFrames
		for i := range r.Items {
			r.Items[i].Photos = r.Items[i].Photos[:1]
			r.Items[i].Media = nil
		}
	}
	var used []int
	for _, item := range r.Items {
		used = append(used, item.Photos...)
	}
	slices.Sort(used)
	used = slices.Compact(used)
	features := make([][][]float32, len(r.Photos))
	shotAt := func(i int) data.Shot { return r.Shot(&r.Photos[used[i/views]], i%views) }
	err := r.Features(ctx, len(used)*views, shotAt, func(i int, frame []float32, failure error) error {
		if failure == nil {
			features[used[i/views]] = append(features[used[i/views]], frame)
		} else if !r.Skippable {
			return fmt.Errorf("%w. The protocol lists it, and its pairs cannot be dropped", failure)
		} else if i%views == 0 {
			r.skipped = append(r.skipped, failure)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.images = len(used) - len(r.skipped)
	r.gather(features)
	return fault.CheckUnreadable(r.skipped, len(used), r.MaxUnreadable)
}

// gather gives each item its frames, and drops the items that have none left.
func (r *run) gather(features [][][]float32) {
	var items []Item
	places := map[int]int{}
	for i, item := range r.Items {
		item.Photos = slices.DeleteFunc(slices.Clone(item.Photos), func(photo int) bool { return features[photo] == nil })
		if frames := slices.Concat(pick(features, item.Photos)...); len(frames) > 0 {
			places[i] = len(items)
			items = append(items, item)
			r.frames = append(r.frames, frames)
			if r.Clips != nil {
				items[places[i]].Photos = slices.Repeat(item.Photos, ClipFrames)
			}
		}
	}
	renumber := func(positions []int) (kept []int) {
		for _, position := range positions {
			if place, found := places[position]; found {
				kept = append(kept, place)
			}
		}
		return kept
	}
	r.Items = items
	r.Parts = slices.Clone(r.Parts)
	for i, part := range r.Parts {
		r.Parts[i].Gallery = renumber(part.Gallery)
		r.Parts[i].Probes = renumber(part.Probes)
	}
}

func (r *run) score(ctx context.Context, pooling Pooling) (*Result, error) {
	vectors, weights, err := r.pool(pooling)
	if err != nil {
		return nil, err
	}
	result := &Result{
		Pooling: pooling, Mirror: r.Mirror, LandmarkNoise: r.LandmarkNoise, Images: r.images, Items: len(r.Items),
		Undetected: r.Loader.Undetected(), SeenPeople: r.seenBy(r.Model), Note: r.Note, Benchmark: r.Benchmark, Weights: weights,
	}
	for _, failure := range r.skipped {
		result.Skipped = append(result.Skipped, failure.Error())
	}
	for _, part := range r.Parts {
		figures, err := r.scorePart(ctx, part, vectors)
		if err != nil {
			return nil, err
		}
		result.Parts = append(result.Parts, figures)
	}
	if r.Groups != nil {
		if result.Groups, err = r.groupErrors(ctx, vectors); err != nil {
			return nil, err
		}
	}
	result.Figures = firstOf(result.Parts)
	if len(result.Parts) == 1 {
		result.Parts = nil
	} else if r.Averaged {
		result.Figures = averageOf(result.Parts)
	}
	return result, nil
}

func (r *run) scorePart(ctx context.Context, part Part, vectors Vectors) (figures Figures, err error) {
	figures.Name = part.Name
	if err := r.compare(ctx, part, vectors, &figures); err != nil {
		return figures, err
	}
	switch {
	case part.Classify && len(r.Model.Classes) > 0:
		err = r.classify(&figures)
	case part.Classify || part.Probes != nil:
		err = r.search(ctx, part, vectors, &figures)
	}
	return figures, err
}

func (r *run) compare(ctx context.Context, part Part, vectors Vectors, f *Figures) (err error) {
	var comparisons Comparisons
	switch {
	case part.AllPairs:
		comparisons = AllPairs(ctx, r.Model.Device, vectors, r.people())
	case part.Pairs != nil:
		if err := checkBothKinds(part.Pairs); err != nil {
			return err
		}
		scores := vectors.scorePairs(part.Pairs)
		comparisons = Listed(part.Pairs, scores, r.people())
		if mean, deviation, ok := foldAccuracy(part.Pairs, scores); ok {
			f.Accuracy = &mean
			f.Deviation = &deviation
			f.Measure = "over folds"
		}
	default:
		return nil
	}
	if f.Verification, err = comparisons.Verify(); err != nil {
		return err
	}
	if part.AllPairs {
		f.Accuracy = new(f.Curve.BalancedAccuracy())
		f.Measure = "balanced, at the best threshold"
	}
	if r.Model.Threshold != nil && !r.Mirror && !vectors.ByDistance {
		if f.AtThreshold, err = r.atThreshold(part, comparisons, f.Curve); err != nil {
			return err
		}
	}
	if !r.FindMistakes {
		return nil
	}
	const candidates, shown = 400, 8
	f.Misses, f.FalseAccepts, err = comparisons.worst(f.Curve, candidates)
	for _, mistakes := range [][]Mistake{f.Misses, f.FalseAccepts} {
		for i := 0; i < len(mistakes) && !part.AllPairs; i++ { // Listed numbers the items by their pairs
			pair := part.Pairs[mistakes[i].A/2]
			mistakes[i].A, mistakes[i].B = int(pair.A), int(pair.B)
		}
	}
	f.Misses = distinct(f.Misses, shown, func(a, b Mistake) int { return cmp.Compare(a.Score, b.Score) })
	f.FalseAccepts = distinct(f.FalseAccepts, shown, func(a, b Mistake) int { return cmp.Compare(b.Score, a.Score) })
	return err
}

// distinct keeps the worst mistakes that share no item, so that one bad photo does not stand for all.
func distinct(mistakes []Mistake, count int, worstFirst func(a, b Mistake) int) (kept []Mistake) {
	isShown := map[int]bool{}
	for _, m := range slices.SortedStableFunc(slices.Values(mistakes), worstFirst) {
		if len(kept) < count && !isShown[m.A] && !isShown[m.B] {
			kept = append(kept, m)
			isShown[m.A], isShown[m.B] = true, true
		}
	}
	return kept
}

func (r *run) search(ctx context.Context, part Part, vectors Vectors, f *Figures) error {
	if len(part.Gallery) == 0 || len(part.Probes) == 0 {
		return errors.New("the gallery or the list of probes is empty")
	}
	searches, err := searchGallery(ctx, r.Model.Device, vectors, r.Items, r.people(), part)
	if err != nil {
		return err
	}
	f.Identification, err = identify(searches, len(part.Gallery))
	return err
}

// classify names each item by the model's classifier. Anyone who is not one of its classes should be called unknown.
func (r *run) classify(f *Figures) error {
	right := 0
	for i, item := range r.Items {
		probabilities, err := r.Model.Classify(r.frames[i])
		if err != nil {
			return fmt.Errorf("%s: %w", item.Name, err)
		}
		named := r.Model.Classes[slices.Index(probabilities, slices.Max(probabilities))]
		if named == item.Person || strings.EqualFold(named, data.Unknown) && !slices.Contains(r.Model.Classes, item.Person) {
			right++
		}
	}
	f.Accuracy = new(float64(right) / float64(len(r.Items)))
	f.Measure = "of the classifier, with strangers as one class"
	return nil
}
