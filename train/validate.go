package train

import (
	"context"
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/cluster"
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/pipeline"
)

// Score is the result of one validation.
type Score struct {
	// Value picks the best model: the mean TAR over those of FAR 1e-1, 1e-2 and 1e-3 that can be measured,
	// which is steadier than any one of them. With too few pairs for any, it is the area under the ROC curve.
	Value    float64            `json:"score"`
	TARAtFAR map[string]float64 `json:"tar_at_far"`
}

func (s Score) String() string {
	text := fmt.Sprintf("score %.4f", s.Value)
	if tar, measured := s.TARAtFAR["1e-2"]; measured {
		text += fmt.Sprintf(" (TAR %.1f%% at FAR 1e-2)", 100*tar)
	}
	return text
}

// validator scores models on the held-out photos, or on fixed sets made of them.
type validator struct {
	run      *run
	plan     data.Plan
	sets     bool
	keep     bool // the features cannot change
	features [][][]float32
}

func (r *run) newValidator(sets, keepFeatures bool) *validator {
	v := &validator{run: r, sets: sets, keep: keepFeatures}
	maker := data.SetMaker{Sampling: data.Sampling{Crop: r.Settings.Input, Augment: config.Augment{}}, Sets: r.Settings.Sets}
	for label, person := range r.split.Validation {
		if sets {
			maker.Make(&v.plan, data.Random(0, "validation", label), person, label, min(len(person.Photos), 4))
			continue
		}
		for i := range person.Photos {
			v.plan.Shots = append(v.plan.Shots, data.Shot{Photo: &person.Photos[i]})
			v.plan.Labels, v.plan.Lengths = append(v.plan.Labels, label), append(v.plan.Lengths, 1)
		}
	}
	return v
}

func (r *run) setFeatures(ctx context.Context, plan data.Plan, m *model.Model, display progress.Display) (sets [][][]float32, err error) {
	frames, err := pipeline.Pipeline{Model: m, Loader: r.Loader, Progress: display, Group: r.Group}.AllFeatures(ctx, plan.Shots)
	for _, length := range plan.Lengths {
		sets, frames = append(sets, frames[:length]), frames[length:]
	}
	return sets, err
}

func (v *validator) compare(ctx context.Context, m *model.Model) (_ eval.Comparisons, err error) {
	if v.features == nil || !v.keep {
		if v.features, err = v.run.setFeatures(ctx, v.plan, m, nil); err != nil {
			return eval.Comparisons{}, err
		}
	}
	if !v.sets { // the aggregator may not be trained yet
		withoutAggregator := *m
		withoutAggregator.Aggregator = iagg.Mean{Size: m.Card.Backbone.Features}
		m = &withoutAggregator
	}
	pooled, err := m.Pool(v.features)
	var vectors eval.Vectors
	var people []int
	for i, set := range pooled {
		if set.Err == nil {
			vectors.Rows, people = append(vectors.Rows, set.Vector), append(people, v.plan.Labels[i])
		}
	}
	return eval.AllPairs(ctx, m.Device, vectors, people), err
}

func (v *validator) score(ctx context.Context, m *model.Model) (*Score, error) {
	comparisons, err := v.compare(ctx, m)
	if err != nil {
		return nil, err
	}
	curve, err := comparisons.Curve()
	if err != nil {
		return nil, fmt.Errorf("validation: %w", err)
	}
	score, sum := &Score{Value: curve.AUC(), TARAtFAR: map[string]float64{}}, 0.0
	for _, far := range eval.FARs[:3] {
		if curve.CanMeasure(far) {
			sum += curve.TAR(far)
			score.TARAtFAR[eval.RateKey(far)] = curve.TAR(far)
			score.Value = sum / float64(len(score.TARAtFAR))
		}
	}
	// Machines may round differently, and all must take the same decisions.
	scores, err := cluster.Exchange(v.run.Group, score)
	if err != nil {
		return nil, err
	}
	return scores[0], nil
}

// calibrate sets a threshold on the validation people, at the lowest rate from validation.far upwards that they can measure.
func (r *run) calibrate(ctx context.Context) (*model.Threshold, error) {
	const highestUseful = 0.01
	if len(r.split.Validation) == 0 || r.split.SamePeople {
		logrus.Info("the model has no threshold, as no people were held out; `gridface calibrate` sets one")
		return nil, nil
	}
	m := r.trainee.Model
	comparisons, err := r.newValidator(m.Aggregator.Traits().MinFrames > 1, false).compare(ctx, m)
	if err != nil {
		return nil, err
	}
	for far := r.Settings.Validation.FAR; ; far *= 10 {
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
