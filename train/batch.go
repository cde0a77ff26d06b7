package train

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/tensor"
)

// batch is a process's part of the input of one step: pixels, or else the features of its frames.
type batch struct {
	pixels   []byte
	features [][]float32
	targets  []float32 // for the undo loss
	labels   []int     // of its items, which are photos or sets
	lengths  []int     // of the sets; nil for photos
	images   int
	err      error

	first int // the place of its first item in the whole
	whole struct {
		labels []int
		images int
	}
}

// allGather tells the batch about the other processes' parts. If any process wants to stop after this step, all do.
func (b *batch) allGather(group *cluster.Group, stopping bool) (allStop bool, err error) {
	type part struct {
		Labels   []int
		Images   int
		Stopping bool
	}
	if len(b.labels) == 0 || b.images < 2 {
		return false, errors.New("a process is left with fewer than 2 images of the batch: raise train.batch, which all processes share")
	}
	parts, err := cluster.AllGather(group, part{b.labels, b.images, stopping})
	for rank, p := range parts {
		if rank == group.Rank() {
			b.first = len(b.whole.labels)
		}
		b.whole.labels = append(b.whole.labels, p.Labels...)
		b.whole.images += p.Images
		allStop = allStop || p.Stopping
	}
	return allStop, err
}

// chunks cuts the batch into equal numbers of items, with about limit images at most. 0 is no limit.
// Cached features take little memory, and stay whole.
func (b batch) chunks(limit int) (chunks []batch) {
	if limit == 0 || b.features != nil {
		return []batch{b}
	}
	items := len(b.labels)
	count := min((b.images+limit-1)/limit, items)
	first := 0
	for i := 1; i < count; i++ {
		// Batch normalisation needs two images, which a set of one frame lacks.
		if end := items * i / count; b.slice(first, end).images >= 2 && b.slice(end, items).images >= 2 {
			chunks = append(chunks, b.slice(first, end))
			first = end
		}
	}
	return append(chunks, b.slice(first, items))
}

// slice keeps the items from first up to end.
func (b batch) slice(first, end int) batch {
	from, to := first, end
	if b.lengths != nil {
		from, to = sum(b.lengths[:first]), sum(b.lengths[:end])
		b.lengths = b.lengths[first:end]
	}
	b.pixels = rows(b.pixels, b.images, from, to)
	b.features = rows(b.features, b.images, from, to)
	b.targets = rows(b.targets, b.images, from, to)
	b.labels = b.labels[first:end]
	b.images = to - from
	b.first += first
	return b
}

// share is the part of the whole batch's images that this holds.
func (b batch) share() float64 { return float64(b.images) / float64(b.whole.images) }

// rowsOf cuts this batch's items out of a matrix for the whole, which may be absent.
func (b batch) rowsOf(s *tensor.Scope, whole tensor.Tensor) tensor.Tensor {
	if !whole.Defined() {
		return whole
	}
	return whole.Slice(s, 0, b.first, b.first+len(b.labels))
}

func rows[T any](values []T, count, from, to int) []T {
	return values[len(values)/count*from : len(values)/count*to]
}

func sum(values []int) (total int) {
	for _, value := range values {
		total += value
	}
	return total
}

func (b *batch) addSet(frames [][]float32, picks []int, label int) {
	slices.Sort(picks)
	for _, i := range picks {
		b.features = append(b.features, frames[i])
	}
	b.labels = append(b.labels, label)
	b.lengths = append(b.lengths, len(picks))
	b.images += len(picks)
}

// addStrays puts some frames of another set in place of up to a third of the last set's, as a tracker or a user might.
func (b *batch) addStrays(frames [][]float32, random *rand.Rand) {
	length := b.lengths[len(b.lengths)-1]
	last := b.features[len(b.features)-length:]
	for _, i := range seeded.Choose(random, length, min(1+random.IntN(max(length/3, 1)), length/3)) {
		last[i] = frames[random.IntN(len(frames))]
	}
}
