package train

import (
	"context"
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/model"
)

// validator scores a model on the held-out photos, or on fixed sets made of them.
type validator struct {
	pipeline      embed.Pipeline
	plan          sample.Plan
	sets          bool
	keepsFeatures bool // they cannot change
	features      [][][]float32
}

func (t *trainer) newValidator(m *model.Model, sets bool) *validator {
	v := &validator{pipeline: t.pipeline(m, nil), sets: sets}
	maker := sample.SetMaker{Crop: t.job.Settings.Input, Sets: t.job.Settings.Sets}
	for label, person := range t.data.split.Validation {
		if sets {
			maker.Make(&v.plan, seeded.Random(0, "validation", label), person, label, min(len(person.Photos), 4))
			continue
		}
		for i := range person.Photos {
			v.plan.Shots = append(v.plan.Shots, data.Shot{Photo: &person.Photos[i]})
			v.plan.Labels = append(v.plan.Labels, label)
			v.plan.Lengths = append(v.plan.Lengths, 1)
		}
	}
	return v
}

func (v *validator) compare(ctx context.Context) (_ eval.Comparisons, err error) {
	if v.features == nil || !v.keepsFeatures {
		if v.features, err = featuresBySet(ctx, v.pipeline, v.plan); err != nil {
			return eval.Comparisons{}, err
		}
	}
	m := *v.pipeline.Model
	if !v.sets { // the aggregator may not be trained yet
		m.Aggregator = iagg.Mean{Size: m.Card.Backbone.Features}
	}
	pooled, err := m.Pool(v.features)
	if err != nil {
		return eval.Comparisons{}, err
	}
	var vectors eval.Vectors
	var people []int
	for i, set := range pooled {
		if set.Err == nil {
			vectors.Rows = append(vectors.Rows, set.Vector)
			people = append(people, v.plan.Labels[i])
		}
	}
	return eval.AllPairs(ctx, m.Device, vectors, people), nil
}

func (v *validator) score(ctx context.Context) (*eval.Score, error) {
	comparisons, err := v.compare(ctx)
	if err != nil {
		return nil, err
	}
	curve, err := comparisons.Curve()
	if err != nil {
		return nil, fmt.Errorf("validation: %w", err)
	}
	// Machines may round differently, and all must take the same decisions.
	scores, err := cluster.AllGather(v.pipeline.Group, curve.Score())
	if err != nil {
		return nil, err
	}
	return scores[0], nil
}

// calibrate sets a threshold on the validation people, at the lowest rate from validation.far upwards that they can measure.
func (t *trainer) calibrate(ctx context.Context) (*model.Threshold, error) {
	const highestUseful = 0.01
	if !t.data.validates() || t.data.split.SamePeople {
		logrus.Info("the model has no threshold, as no people were held out; `gridface calibrate` sets one")
		return nil, nil
	}
	m := t.networks.model
	comparisons, err := t.newValidator(m, m.Aggregator.Traits().MinFrames > 1).compare(ctx)
	if err != nil {
		return nil, err
	}
	for far := t.job.Settings.Validation.FAR; ; far *= 10 {
		threshold, err := comparisons.Calibrate(far)
		if !errors.Is(err, eval.ErrTooFew) {
			return threshold, err
		}
		if far*10 > highestUseful*1.001 {
			logrus.Infof("the model has no threshold (%v); `gridface calibrate` sets one", err)
			return nil, nil
		}
	}
}
