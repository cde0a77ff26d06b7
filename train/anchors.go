package train

import (
	"context"
	"errors"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn/loss"
)

// anchoredPhotos are the photos of a stage with the anchored loss, and what the base model makes of them.
type anchoredPhotos struct {
	loss.Anchors
	photos []data.Photo
	firsts []int // the place of each person's first photo, and then the end
}

// anchor embeds the stage's photos with the base model. It is nil for a stage with another loss.
func (t *trainer) anchor(ctx context.Context, st stage) (*anchoredPhotos, error) {
	if !st.needsAnchors() {
		return nil, nil
	}
	people, _ := t.data.loader.Pairable(fewEnoughToAnchor(t.data.peopleFor(st))) // only a pack has not been read yet
	if len(people) < 2 {
		return nil, errors.New("fewer than 2 people have 2 readable photos")
	}
	a := &anchoredPhotos{photos: people.Photos(), firsts: []int{0}}
	shots := make([]data.Shot, len(a.photos))
	for i := range shots {
		shots[i].Photo = &a.photos[i]
	}
	base, err := t.job.Base.Build(t.job.Runtime)
	if err != nil {
		return nil, err
	}
	defer base.Close()
	if a.Vectors, err = t.pipeline(base, t.job.Progress).AllFeatures(ctx, shots); err != nil {
		return nil, err
	}
	for label, person := range people {
		a.People = append(a.People, slices.Repeat([]int{label}, person.Count())...)
		a.firsts = append(a.firsts, len(a.People))
	}
	for i, vector := range a.Vectors {
		a.Vectors[i] = model.Unit(vector)
	}
	a.findKnown()
	return a, nil
}

// fewEnoughToAnchor takes a sample of a large data set, as each step compares its faces with all the anchors.
func fewEnoughToAnchor(people data.People) data.People {
	const mostPhotos, fewestEach = 200_000, 4
	total := people.Count()
	if total <= mostPhotos {
		return people.Listed()
	}
	people = sample.Evenly(people, mostPhotos/fewestEach)
	for i, person := range people {
		people[i] = person.Evenly(mostPhotos / len(people))
	}
	logrus.Warnf("the anchored loss learns from %d of the %d photos; --recipe large learns from all", people.Count(), total)
	return people
}

// findKnown goes by each photo's cosine with the mean of its person's. At least half of the photos count as known.
func (a *anchoredPhotos) findKnown() {
	const surely = 0.7
	var cosines []float64
	for person := range len(a.firsts) - 1 {
		own := a.Vectors[a.firsts[person]:a.firsts[person+1]]
		sum := make([]float32, len(own[0]))
		for _, vector := range own {
			model.Add(sum, vector)
		}
		centre := model.Unit(sum)
		for _, vector := range own {
			cosines = append(cosines, model.Dot(vector, centre))
		}
	}
	least := min(surely, slices.Sorted(slices.Values(cosines))[len(cosines)/2])
	for _, cosine := range cosines {
		a.IsKnown = append(a.IsKnown, cosine >= least)
	}
}

// sampler shows two photos of each of some people, as they are aligned. Some of the known ones get a mask or glasses.
func (a *anchoredPhotos) sampler(o sample.Options) sample.Sampler {
	return func(step int) (plan sample.Plan) {
		random := seeded.Random(o.Seed, o.Stage, step)
		for len(plan.Shots) < o.Batch {
			for _, person := range seeded.Choose(random, len(a.firsts)-1, (o.Batch-len(plan.Shots)+1)/2) {
				first := a.firsts[person]
				for _, i := range seeded.Choose(random, a.firsts[person+1]-first, min(2, o.Batch-len(plan.Shots))) {
					view := align.View{Mirror: o.Augment.Mirror && random.IntN(2) == 0}
					isCovered := a.IsKnown[first+i] && random.Float64() < o.Augment.Disguise
					if isCovered {
						view.Look.Cover = align.Disguise(random, o.Crop)
					}
					plan.Shots = append(plan.Shots, data.Shot{Photo: &a.photos[first+i], View: view})
					plan.Labels = append(plan.Labels, loss.AnchorLabel(first+i, isCovered))
				}
			}
		}
		return plan
	}
}
