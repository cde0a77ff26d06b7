// Package sample chooses what training sees: who is held out, and the photos and views of each batch. It reads no file.
package sample

import (
	"math"
	"math/rand/v2"
	"sort"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/internal/seeded"
)

// Sampler plans the batch of a step. It is used from one goroutine.
type Sampler func(step int) Plan

// Options is what all samplers need.
type Options struct {
	Seed    uint64
	Stage   string
	Batch   int // images
	Crop    config.Input
	Augment config.Augment
}

func (c Options) add(plan *Plan, random *rand.Rand, photo *data.Photo, label int) {
	plan.Shots = append(plan.Shots, data.Shot{Photo: photo, View: align.Augmented(random, c.Crop, c.Augment)})
	plan.Labels = append(plan.Labels, label)
}

// Shuffled goes through all photos in a new order for each epoch.
func (c Options) Shuffled(people data.People) Sampler {
	ends, total := make([]int, len(people)), 0
	for label, person := range people {
		total += len(person.Photos)
		ends[label] = total
	}
	var order []int
	orderOf := -1
	return func(step int) (plan Plan) {
		random := seeded.Random(c.Seed, c.Stage, step)
		for position := step * c.Batch; position < (step+1)*c.Batch; position++ {
			if epoch := position / total; epoch != orderOf {
				order, orderOf = seeded.Random(c.Seed, c.Stage+" epoch", epoch).Perm(total), epoch
			}
			i := order[position%total]
			label := sort.SearchInts(ends, i+1)
			photos := people[label].Photos
			c.add(&plan, random, &photos[i-ends[label]+len(photos)], label)
		}
		return plan
	}
}

// ByPerson fills a batch with up to perPerson different photos of each of several people.
func (c Options) ByPerson(people data.People, perPerson int) Sampler {
	lots := newDraw(len(people), func(i int) int { return len(people[i].Photos) })
	return func(step int) (plan Plan) {
		random := seeded.Random(c.Seed, c.Stage, step)
		for next := lots.from(random); len(plan.Shots) < c.Batch; {
			label := next()
			photos := people[label].Photos
			for _, i := range seeded.Choose(random, len(photos), min(perPerson, c.Batch/2, c.Batch-len(plan.Shots))) {
				c.add(&plan, random, &photos[i], label)
			}
		}
		return plan
	}
}

// draw picks people by the root of their number of photos: a compromise between every person and every photo.
type draw struct{ cumulative []float64 }

func newDraw(people int, photos func(person int) int) draw {
	cumulative, total := make([]float64, people), 0.0
	for i := range cumulative {
		total += math.Sqrt(float64(photos(i)))
		cumulative[i] = total
	}
	return draw{cumulative}
}

// from returns a source of people that repeats nobody until everyone has had a turn.
func (d draw) from(random *rand.Rand) func() int {
	taken := map[int]bool{}
	return func() int {
		if len(taken) == len(d.cumulative) {
			clear(taken)
		}
		for {
			person := sort.SearchFloat64s(d.cumulative, random.Float64()*d.cumulative[len(d.cumulative)-1])
			if !taken[person] {
				taken[person] = true
				return person
			}
		}
	}
}
