package train

import (
	"context"
	"fmt"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/model"
)

// feed makes the batch of a step, from the seed and the step alone.
type feed func(step int) batch

// input is what a kind of stage learns from.
type input struct {
	batches func(context.Context, feeder) (feed, error)
	sets    bool // its items are sets, not photos
	cached  bool // they come as features, not as pixels
}

var (
	photos         = input{batches: photoBatches}
	canonicalFaces = input{batches: canonicalBatches}
	setsOfFrames   = input{batches: setBatches, sets: true}
	cachedSets     = input{batches: cachedSetBatches, sets: true, cached: true}
)

// feeder is what a stage's batches are made from.
type feeder struct {
	stage    stage
	settings *config.Settings
	group    *cluster.Group
	data     *dataset
	people   data.People // their positions are the labels
	targets  targets
	sampling sample.Options
	pipeline embed.Pipeline
}

func (t *trainer) newFeeder(st stage, targets targets) feeder {
	c := t.job.Settings
	return feeder{
		stage: st, settings: c, group: t.job.Group, data: t.data, people: t.data.peopleFor(st), targets: targets,
		sampling: sample.Options{Seed: c.Seed, Stage: st.name, Batch: st.batch, Crop: c.Input, Augment: c.Augment},
		pipeline: t.pipeline(t.networks.model, t.job.Progress),
	}
}

func photoBatches(_ context.Context, f feeder) (feed, error) {
	if f.targets.sampler != nil {
		return f.render(f.data.loader, f.targets.sampler(f.sampling)), nil
	}
	if f.stage.needsPairs() {
		return f.render(f.data.loader, f.sampling.ByPerson(f.people, f.settings.Train.PerPerson)), nil
	}
	return f.render(f.data.loader, f.sampling.Shuffled(f.people)), nil
}

// setBatches keeps the sets short, which leaves room for more people.
func setBatches(_ context.Context, f feeder) (feed, error) {
	short := f.settings.Sets
	short.MaxFrames = max(short.MinFrames, min(short.MaxFrames, short.JointFrames))
	return f.render(f.data.loader, sample.SetMaker{Options: f.sampling, Sets: short}.Sampler(f.people)), nil
}

// canonicalBatches shows the prior well-aligned frontal faces, in the same range of light as the rectifier will see.
func canonicalBatches(_ context.Context, f feeder) (_ feed, err error) {
	f.sampling.Augment.LandmarkNoise = 0
	f.sampling.Augment.Erase = 0
	faces, loader := f.data.canonical, f.data.canonicalLoader
	if faces == nil {
		loader = f.data.loader
		if faces, err = loader.MostFrontal(candidatesForPrior(f.people), f.settings.Prior.Share); err != nil {
			return nil, err
		}
	}
	return f.render(loader, f.sampling.Shuffled(data.People{{Photos: faces}})), nil
}

// candidatesForPrior are all the photos, or of a large pack a sample: judging a record takes decoding it.
func candidatesForPrior(people data.People) []data.Photo {
	const enough = 200_000
	if total := people.Count(); people.ArePacked() && total > enough {
		people = sample.Evenly(people, max(len(people)*enough/total, 1))
	}
	return people.Photos()
}

// render draws this process's part of each plan.
func (f feeder) render(loader *load.Loader, sampler sample.Sampler) feed {
	rectifier := f.pipeline.Model.Card.Rectifier
	return func(step int) batch {
		plan := sampler(step)
		plan = plan.Slice(f.group.Share(len(plan.Labels)))
		pixels, failures := loader.Render(plan.Shots)
		if err := f.data.skipped.addBrokenRecords(plan.Shots, failures, f.settings.Data.MaxUnreadable); err != nil {
			return batch{err: err}
		}
		plan, pixels = plan.Without(failures, pixels)
		b := batch{pixels: pixels, labels: plan.Labels, lengths: plan.Lengths, images: len(plan.Shots)}
		if f.stage.learns(model.Rectifier) {
			for _, shot := range plan.Shots {
				b.targets = append(b.targets, gridface.UndoTargets(shot.Photo.Landmarks, shot.View, loader.Crop, rectifier.Grid, rectifier.Turn)...)
			}
		}
		return b
	}
}

// cachedSetBatches embeds a pool of sets once. Each step then takes some frames of some of them.
func cachedSetBatches(ctx context.Context, f feeder) (feed, error) {
	pool, err := f.planPool()
	if err != nil {
		return nil, err
	}
	sets, err := featuresBySet(ctx, f.pipeline, pool)
	if err != nil {
		return nil, err
	}
	c := f.settings.Sets
	pairsInBatch := max(2, f.stage.batch/(c.MinFrames+c.MaxFrames))
	return func(step int) (b batch) {
		random := seeded.Random(f.settings.Seed, f.stage.name, step)
		// The two sets that were made together share no photo, so they stay a pair.
		for _, pair := range seeded.Choose(random, len(sets)/2, pairsInBatch) {
			for set := 2 * pair; set < 2*pair+2; set++ {
				length := c.MinFrames + random.Int()%(c.MaxFrames-c.MinFrames+1)
				b.addSet(sets[set], seeded.Choose(random, len(sets[set]), length), pool.Labels[set])
				if c.Strays > 0 && random.Float64() < c.Strays {
					b.addStrays(sets[random.IntN(len(sets))], random)
				}
			}
		}
		return b.slice(f.group.Share(len(b.labels)))
	}, nil
}

// planPool gives one person after another a pair of sets of full length.
func (f feeder) planPool() (pool sample.Plan, err error) {
	maker := sample.SetMaker{Options: f.sampling, Sets: f.settings.Sets}
	maker.MinFrames = maker.MaxFrames
	frames := min(maker.CachedFrames, f.stage.steps*f.stage.batch, 2*f.people.Count()*maker.MaxFrames)
	random := seeded.Random(maker.Seed, f.stage.name+" pool", 0)
	order := random.Perm(len(f.people))
	for i := 0; i < 2 || len(pool.Shots) < frames; i++ {
		label := order[i%len(order)]
		person := f.data.loader.ReadableOf(f.people[label], 2*maker.MaxFrames, random) // only packs have not been read yet
		if len(person.Photos) > 0 {
			maker.Make(&pool, random, person, label, 2)
		} else if i > 2*len(order) && len(pool.Shots) == 0 {
			return pool, fmt.Errorf("%s has no readable record", f.people[label].Photo(0).Path)
		}
	}
	return pool, nil
}

func featuresBySet(ctx context.Context, p embed.Pipeline, plan sample.Plan) (sets [][][]float32, err error) {
	frames, err := p.AllFeatures(ctx, plan.Shots)
	if err != nil {
		return nil, err
	}
	for _, length := range plan.Lengths {
		sets = append(sets, frames[:length])
		frames = frames[length:]
	}
	return sets, nil
}
