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

func (o Options) add(plan *Plan, random *rand.Rand, photo *data.Photo, label int) {
	plan.Shots = append(plan.Shots, data.Shot{Photo: photo, View: align.Augmented(random, o.Crop, o.Augment)})
	plan.Labels = append(plan.Labels, label)
}

// Shuffled goes through all photos in a new order for each epoch.
func (o Options) Shuffled(people data.People) Sampler {
	ends := make([]int, len(people))
	total := 0
	for label, person := range people {
		total += person.Count()
		ends[label] = total
	}
	order := make([]uint32, total)
	epochOfOrder := -1
	return func(step int) (plan Plan) {
		random := seeded.Random(o.Seed, o.Stage, step)
		for position := step * o.Batch; position < (step+1)*o.Batch; position++ {
			if epoch := position / total; epoch != epochOfOrder {
				permute(order, seeded.Random(o.Seed, o.Stage+" epoch", epoch))
				epochOfOrder = epoch
			}
			i := int(order[position%total])
			label := sort.SearchInts(ends, i+1)
			person := people[label]
			o.add(&plan, random, person.Photo(i-ends[label]+person.Count()), label)
		}
		return plan
	}
}

// permute is rand.Perm in place, and in half the memory.
func permute(order []uint32, random *rand.Rand) {
	for i := range order {
		order[i] = uint32(i)
	}
	random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
}

// ByPerson fills a batch with up to perPerson different photos of each of several people.
func (o Options) ByPerson(people data.People, perPerson int) Sampler {
	draw := newPersonDraw(people)
	return func(step int) (plan Plan) {
		random := seeded.Random(o.Seed, o.Stage, step)
		for next := draw.from(random); len(plan.Shots) < o.Batch; {
			label := next()
			person := people[label]
			for _, i := range seeded.Choose(random, person.Count(), min(perPerson, o.Batch/2, o.Batch-len(plan.Shots))) {
				o.add(&plan, random, person.Photo(i), label)
			}
		}
		return plan
	}
}

// personDraw picks people by the root of their number of photos: a compromise between every person and every photo.
type personDraw struct{ cumulative []float64 }

func newPersonDraw(people data.People) personDraw {
	cumulative := make([]float64, len(people))
	total := 0.0
	for i := range cumulative {
		total += math.Sqrt(float64(people[i].Count()))
		cumulative[i] = total
	}
	return personDraw{cumulative}
}

// from returns a source of people that repeats nobody until everyone has had a turn.
func (d personDraw) from(random *rand.Rand) func() int {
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
