package data

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/gridface/gridface/config"
)

// Sampler plans the batch of a step. It is used from one goroutine.
type Sampler func(step int) Plan

// Sampling is what all samplers need.
type Sampling struct {
	Seed    uint64
	Stage   string
	Batch   int // images
	Crop    config.Input
	Augment config.Augment
}

func (c Sampling) add(plan *Plan, random *rand.Rand, photo *Photo, label int) {
	plan.Shots = append(plan.Shots, Shot{photo, Augmented(random, c.Crop, c.Augment)})
	plan.Labels = append(plan.Labels, label)
}

// Shuffled goes through all photos in a new order for each epoch.
func (c Sampling) Shuffled(people People) Sampler {
	ends, total := make([]int, len(people)), 0
	for label, person := range people {
		total += len(person.Photos)
		ends[label] = total
	}
	var order []int
	orderOf := -1
	return func(step int) (plan Plan) {
		random := Random(c.Seed, c.Stage, step)
		for position := step * c.Batch; position < (step+1)*c.Batch; position++ {
			if epoch := position / total; epoch != orderOf {
				order, orderOf = Random(c.Seed, c.Stage+" epoch", epoch).Perm(total), epoch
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
func (c Sampling) ByPerson(people People, perPerson int) Sampler {
	lots := newDraw(len(people), func(i int) int { return len(people[i].Photos) })
	return func(step int) (plan Plan) {
		random := Random(c.Seed, c.Stage, step)
		for next := lots.from(random); len(plan.Shots) < c.Batch; {
			label := next()
			photos := people[label].Photos
			for _, i := range Choose(random, len(photos), min(perPerson, c.Batch/2, c.Batch-len(plan.Shots))) {
				c.add(&plan, random, &photos[i], label)
			}
		}
		return plan
	}
}

// Choose returns min(count, n) different numbers below n, in random order and in time that does not grow with n.
func Choose(random *rand.Rand, n, count int) []int {
	if 4*count > n {
		return random.Perm(n)[:min(count, n)]
	}
	var chosen []int
	for len(chosen) < count {
		if i := random.IntN(n); !slices.Contains(chosen, i) {
			chosen = append(chosen, i)
		}
	}
	return chosen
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
