package train

import (
	"cmp"
	"context"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/model"
)

// Change is how a fine-tuned model differs from its base.
type Change struct {
	Gain       *eval.Estimate `json:"tar_gain,omitempty"` // on what was held out
	FAR        string         `json:"at_far,omitempty"`   // of that
	Likeness   float64        `json:"likeness"`           // the mean cosine of a photo's two vectors; 0 if they cannot be compared
	Compatible bool           `json:"compatible"`         // the base model's galleries work with the new one
	KeptBase   bool           `json:"kept_base"`          // the run's model is the base model, as the gain is within the noise
}

// rivals are the vectors of the base model and of the new one, for the same photos or sets.
type rivals struct {
	before, after      embedded
	wasRated, nowRated *eval.Verification
}

// chooseFineTuned gives the new model with its threshold, or the base model if that is as good.
func (t *trainer) chooseFineTuned(ctx context.Context) (*model.File, error) {
	tuned := t.networks.model
	base, err := t.job.Base.Build(t.job.Runtime)
	if err != nil {
		return nil, err
	}
	defer base.Close()
	r, err := t.compareWith(ctx, base, takesOnlySets(tuned))
	if err != nil {
		return nil, err
	}
	change, err := t.measureChange(ctx, base, r)
	if err != nil {
		return nil, err
	}
	if change, err = leadersValue(t.job.Group, change); err != nil {
		return nil, err
	}
	t.state.Change = &change
	if change.KeptBase {
		own, err := t.calibrate(ctx, r.before)
		if err != nil {
			return nil, err
		}
		base.Threshold = cmp.Or(base.Threshold, own)
		return base.Snapshot()
	}
	if change.Compatible {
		if tuned.Compatible, err = base.Identity(); err != nil {
			return nil, err
		}
	}
	if tuned.Threshold, err = t.fineTunedThreshold(ctx, r); err != nil {
		return nil, err
	}
	return tuned.Snapshot()
}

func (t *trainer) compareWith(ctx context.Context, base *model.Model, sets bool) (r rivals, err error) {
	people := t.peopleToCompareOn()
	if r.before, err = t.validatorOf(people, base, sets).embed(ctx); err != nil {
		return r, err
	}
	if r.after, err = t.validatorOf(people, t.networks.model, sets).embed(ctx); err != nil {
		return r, err
	}
	if r.wasRated, err = r.before.allPairs(ctx).Verify(); err != nil {
		return r, err
	}
	r.nowRated, err = r.after.allPairs(ctx).Verify()
	return r, err
}

// peopleToCompareOn are those held out. Without any, some training people still show how far the vectors have moved.
func (t *trainer) peopleToCompareOn() data.People {
	const mostPeople, mostPhotos = 100, 4
	if t.data.validates() {
		return t.data.split.Validation
	}
	people := sample.Evenly(t.data.split.Train.Filter(func(p data.Person) bool { return p.Count() >= 2 && !p.IsUnknown() }), mostPeople)
	for i, person := range people {
		people[i] = person.Evenly(mostPhotos)
	}
	people, _ = t.data.loader.Pairable(people) // a pack's broken records are reported where they are trained on
	return people
}

func (t *trainer) measureChange(ctx context.Context, base *model.Model, r rivals) (change Change, err error) {
	tuned := t.networks.model
	if !takesOnlySets(base) && !takesOnlySets(tuned) {
		if change.Likeness, change.Compatible, err = r.compatibility(ctx); err != nil {
			return change, err
		}
	}
	if !t.data.validates() {
		return change, nil
	}
	if t.lastStage().input.sets && !takesOnlySets(tuned) {
		if r, err = t.compareWith(ctx, base, true); err != nil {
			return change, err
		}
	}
	if slices.Equal(r.before.people, r.after.people) {
		change.Gain, change.FAR = r.gain()
	}
	isSameKind := base.Card.Rectifier.Grid == tuned.Card.Rectifier.Grid && base.Card.Aggregator.Name == tuned.Card.Aggregator.Name && tuned.ClassCount == 0
	isGain := change.Gain != nil && change.Gain.Interval[0] > 0 && r.nowRated.Curve.Score().Value > r.wasRated.Curve.Score().Value
	change.KeptBase = t.job.Settings.Validation.RequireGain && isSameKind && !isGain
	return change, nil
}

// gain is in TAR, at the lowest FAR that the people can bear out. One look-alike brings false accepts by the dozen,
// so it is pairs of people that count, and not pairs of photos.
func (r rivals) gain() (gain *eval.Estimate, rate string) {
	const fewestFalsePairs = 10
	people := float64(len(slices.Compact(slices.Clone(r.after.people))))
	gains := r.nowRated.Gains(r.wasRated)
	for i, far := range eval.FARs[:3] {
		if atFAR, isMeasured := gains[eval.RateKey(far)]; isMeasured && (i == 0 || far*people*(people-1)/2 >= fewestFalsePairs) {
			gain, rate = &atFAR, eval.RateKey(far)
		}
	}
	return gain, rate
}

// compatibility wants the vectors near their old places, and new ones to match old ones about as well as old ones do.
func (r rivals) compatibility(ctx context.Context) (likeness float64, isCompatible bool, err error) {
	const leastLikeness, mostLoss = 0.8, 0.02
	old := r.before.vectors.Rows
	for i, vector := range r.after.vectors.Rows {
		likeness += model.Dot(vector, old[i]) / float64(len(old))
	}
	across, err := eval.Across(ctx, r.after.device, r.after.vectors, old, r.after.people).Curve()
	if err != nil {
		return 0, false, err
	}
	return likeness, likeness >= leastLikeness && across.Score().Value >= r.wasRated.Curve.Score().Value-mostLoss, nil
}

// fineTunedThreshold is the held-out people's. The base model's rests on far more people, so it is carried over
// if there is no other, or if the vectors are compatible and it is the stricter.
func (t *trainer) fineTunedThreshold(ctx context.Context, r rivals) (*model.Threshold, error) {
	own, err := t.calibrate(ctx, r.after)
	earlier := t.job.Base.Card.Threshold
	if err != nil || earlier == nil {
		return own, err
	}
	carried := earlier.Carried(r.wasRated.Curve.Strangers(), r.nowRated.Curve.Strangers())
	if own == nil || t.state.Change.Compatible && carried.Score >= own.Score {
		return carried, nil
	}
	return own, nil
}
