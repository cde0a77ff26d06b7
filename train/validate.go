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
	"github.com/gridface/gridface/tensor"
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
	return t.validatorOf(t.data.split.Validation, m, sets)
}

func (t *trainer) validatorOf(people data.People, m *model.Model, sets bool) *validator {
	v := &validator{pipeline: t.pipeline(m, nil), sets: sets}
	maker := sample.SetMaker{Crop: t.job.Settings.Input, Sets: t.job.Settings.Sets}
	for label, person := range people {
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

// embedded is a model's vectors of a validator's photos or sets.
type embedded struct {
	vectors eval.Vectors
	people  []int
	device  tensor.Device
}

func (e embedded) allPairs(ctx context.Context) eval.Comparisons {
	return eval.AllPairs(ctx, e.device, e.vectors, e.people)
}

func (v *validator) embed(ctx context.Context) (e embedded, err error) {
	if v.features == nil || !v.keepsFeatures {
		if v.features, err = featuresBySet(ctx, v.pipeline, v.plan); err != nil {
			return e, err
		}
	}
	m := *v.pipeline.Model
	if !v.sets { // the aggregator may not be trained yet
		m.Aggregator = iagg.Mean{Size: m.Card.Backbone.Features}
	}
	pooled, err := m.Pool(v.features)
	e.device = m.Device
	for i, set := range pooled {
		if set.Err == nil {
			e.vectors.Rows = append(e.vectors.Rows, set.Vector)
			e.people = append(e.people, v.plan.Labels[i])
		}
	}
	return e, err
}

func (v *validator) score(ctx context.Context) (*eval.Score, error) {
	e, err := v.embed(ctx)
	if err != nil {
		return nil, err
	}
	curve, err := e.allPairs(ctx).Curve()
	if err != nil {
		return nil, fmt.Errorf("validation: %w", err)
	}
	return leadersValue(v.pipeline.Group, curve.Score())
}

// leadersValue is for what decisions rest on, as machines may round differently.
func leadersValue[T any](group *cluster.Group, own T) (T, error) {
	values, err := cluster.AllGather(group, own)
	if err != nil {
		return own, err
	}
	return values[0], nil
}

// calibrate gives the threshold of the held-out people, at the lowest rate from validation.far upwards that they can measure.
// It is nil if there are none, or too few.
func (t *trainer) calibrate(ctx context.Context, heldOut embedded) (*model.Threshold, error) {
	const highestUseful = 0.01
	if !t.data.validates() || t.data.split.SamePeople {
		return nil, nil
	}
	for far := t.job.Settings.Validation.FAR; ; far *= 10 {
		threshold, err := heldOut.allPairs(ctx).Calibrate(far)
		if !errors.Is(err, eval.ErrTooFew) {
			return threshold, err
		}
		if far*10 > highestUseful*1.001 {
			logrus.Infof("the held-out people give no threshold: %v", err)
			return nil, nil
		}
	}
}
