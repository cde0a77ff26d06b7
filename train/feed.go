package train

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
)

// feed makes the batch of a step, from the seed and the step alone.
type feed func(step int) batch

// peopleFor lists those whom a stage can learn from. Their positions are the labels.
func (r *run) peopleFor(st stage) data.People {
	return r.split.Train.Filter(func(p data.Person) bool {
		if p.IsUnknown() {
			return !st.recognises || st.loss == "softmax"
		}
		return len(p.Photos) >= 2 || !st.needsPairs()
	})
}

func (r *run) newFeed(ctx context.Context, st stage) (feed, error) {
	c, people := r.Settings, r.peopleFor(st)
	sampling := data.Sampling{Seed: c.Seed, Stage: st.name, Batch: st.batch, Crop: c.Input, Augment: c.Augment}
	switch {
	case st.learns(priorModule):
		return r.canonicalFeed(st, sampling, people)
	case st.cached():
		return r.cachedFeed(ctx, st, data.SetMaker{Sampling: sampling, Sets: c.Sets}, people)
	case st.sets:
		short := c.Sets
		short.MaxFrames = max(short.MinFrames, min(short.MaxFrames, short.JointFrames))
		return r.rendered(st, r.Loader, data.SetMaker{Sampling: sampling, Sets: short}.Sampler(people)), nil
	case st.needsPairs():
		return r.rendered(st, r.Loader, sampling.ByPerson(people, c.Train.PerPerson)), nil
	}
	return r.rendered(st, r.Loader, sampling.Shuffled(people)), nil
}

func (r *run) rendered(st stage, loader *data.Loader, sampler data.Sampler) feed {
	return func(step int) batch {
		plan := sampler(step)
		plan = plan.Slice(r.Group.Share(len(plan.Labels)))
		pixels, failures := loader.Render(plan.Shots)
		if err := r.excuse(plan, failures); err != nil {
			return batch{err: err}
		}
		plan, pixels = plan.Without(failures, pixels)
		b := batch{pixels: pixels, labels: plan.Labels, lengths: plan.Lengths, images: len(plan.Shots)}
		if st.learns(model.Rectifier) {
			for _, shot := range plan.Shots {
				b.targets = append(b.targets, shot.UndoTargets(loader.Crop, r.Settings.Rectifier.Grid, r.trainee.Card.Rectifier.Turn)...)
			}
		}
		return b
	}
}

// excuse lets a run go on without a pack's broken records, as packs are not read before it.
func (r *run) excuse(plan data.Plan, failures []error) error {
	for i, failure := range failures {
		if failure == nil {
			continue
		} else if !plan.Shots[i].Photo.IsPacked() {
			return fmt.Errorf("a photo changed during the run: %w", failure)
		}
		r.skipRecord(failure)
	}
	if r.shown += len(failures); len(r.brokenRecords) == 0 {
		return nil
	}
	const fewestToJudge = 1000
	return data.CheckUnreadable(slices.Collect(maps.Values(r.brokenRecords)), max(r.shown, fewestToJudge), r.Settings.Data.MaxUnreadable)
}

func (r *run) skipRecord(failure error) {
	if _, known := r.brokenRecords[failure.Error()]; !known {
		logrus.Warn("skipped ", failure)
		r.brokenRecords[failure.Error()] = failure
	}
}

// canonicalFeed shows the prior well-aligned frontal faces, in the same range of light as the rectifier will see.
func (r *run) canonicalFeed(st stage, sampling data.Sampling, people data.People) (_ feed, err error) {
	sampling.Augment.LandmarkNoise, sampling.Augment.Erase = 0, 0
	faces, loader := r.canonical, r.canonicalLoader
	if faces == nil {
		loader = r.Loader
		if faces, err = loader.MostFrontal(people.Photos(), r.Settings.Prior.Share); err != nil {
			return nil, err
		}
	}
	return r.rendered(st, loader, sampling.Shuffled(data.People{{Photos: faces}})), nil
}

// cachedFeed embeds a pool of sets once. Each step then takes some frames of some of them.
func (r *run) cachedFeed(ctx context.Context, st stage, maker data.SetMaker, people data.People) (feed, error) {
	lengths := maker.Sets
	maker.MinFrames = maker.MaxFrames
	budget := min(lengths.CachedFrames, st.steps*st.batch, 2*people.Count()*maker.MaxFrames)
	random := data.Random(maker.Seed, st.name+" pool", 0)
	var plan data.Plan
	for order, i := random.Perm(len(people)), 0; i < 2 || len(plan.Shots) < budget; i++ {
		label := order[i%len(order)]
		// Only packs have not been read yet.
		if person := r.Loader.ReadableOf(people[label], 2*maker.MaxFrames, random); len(person.Photos) > 0 {
			maker.Make(&plan, random, person, label, 2)
		} else if i > 2*len(order) && len(plan.Shots) == 0 {
			return nil, fmt.Errorf("%s has no readable record", people[label].Photos[0].Path)
		}
	}
	sets, err := r.setFeatures(ctx, plan, r.trainee.Model, r.Progress)
	if err != nil {
		return nil, err
	}
	// The two sets that were made together share no photo, so they stay a pair.
	pairs := len(sets) / 2
	return func(step int) (b batch) {
		random := data.Random(maker.Seed, st.name, step)
		for _, pair := range data.Choose(random, pairs, max(2, st.batch/(lengths.MinFrames+lengths.MaxFrames))) {
			for set := 2 * pair; set < 2*pair+2; set++ {
				b.addSet(sets[set], data.Choose(random, len(sets[set]), setLength(random.Int(), lengths)), plan.Labels[set])
			}
		}
		return b.slice(r.Group.Share(len(b.labels)))
	}, nil
}

func setLength(lot int, c config.Sets) int { return c.MinFrames + lot%(c.MaxFrames-c.MinFrames+1) }
