package train

import (
	"context"
	"errors"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/eval/audit"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/tensor"
)

// anchoredPhotos are the photos of a stage with the anchored loss, and what the base model makes of them.
type anchoredPhotos struct {
	loss.Anchors
	photos []data.Photo
	firsts []int // the place of each person's first photo, and then the end
}

// anchor embeds the stage's photos with the base model, and leaves out those that show another of the people.
func (t *trainer) anchor(ctx context.Context, st stage) (targets, error) {
	people, _ := t.data.loader.Pairable(fewEnoughToAnchor(t.data.peopleFor(st))) // only a pack has not been read yet
	if len(people) < 2 {
		return targets{}, errors.New("fewer than 2 people have 2 readable photos")
	}
	photos, labels := people.Photos(), people.Labels()
	vectors, err := t.embedWith(ctx, t.job.Base, photos)
	if err != nil {
		return targets{}, err
	}
	isMislabelled, err := audit.Mislabelled(ctx, t.job.Runtime.Device, people, vectors)
	if err != nil {
		return targets{}, err
	}
	if isMislabelled, err = leadersValue(t.job.Group, isMislabelled); err != nil {
		return targets{}, err
	}
	a := &anchoredPhotos{}
	for i, photo := range photos {
		if !isMislabelled[i] {
			a.add(photo, labels[i], vectors[i])
		}
	}
	if left := len(photos) - len(a.photos); left > 0 {
		logrus.Infof("%d photos are left out, as they show another of the people; `gridface audit` lists them", left)
	}
	a.firsts = append(a.firsts, len(a.photos))
	a.findKnown()
	return targets{&a.Anchors, a.sampler}, nil
}

// add takes the photos person by person.
func (a *anchoredPhotos) add(photo data.Photo, person int, vector []float32) {
	if len(a.People) == 0 || a.People[len(a.People)-1] != person {
		a.firsts = append(a.firsts, len(a.photos))
	}
	a.photos = append(a.photos, photo)
	a.People = append(a.People, person)
	a.Vectors = append(a.Vectors, vector)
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

// blendWithBase is weight-space ensembling (Wortsman et al. 2022). It keeps most of the gain, and undoes much of what
// was learned of the few training people alone.
func (t *trainer) blendWithBase() error {
	m, share := t.networks.model, t.job.Settings.Loss.Blend
	return m.Run(tensor.Inference, func(s *tensor.Scope) {
		arrays := m.Weights.Arrays(s)
		for _, p := range m.Weights.Parameters(model.Backbone) {
			s.In(s.Mode(), func(s *tensor.Scope) {
				back := s.FromArray(t.job.Base.Arrays[p.Name]).Sub(s, p.Tensor)
				arrays[p.Name] = p.Tensor.Add(s, back.Times(s, share)).Array(s)
			})
		}
		m.Weights.Assign(s, arrays)
	})
}
