package train

import (
	"cmp"
	"fmt"

	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/model"
)

// Result is what a finished run made.
type Result struct {
	Model      string      `json:"model"`
	Steps      int         `json:"steps"`
	Before     *eval.Score `json:"validation_before,omitempty"` // of the model that was fine-tuned
	Validation *eval.Score `json:"validation,omitempty"`
	// Where no people can be held out, these two take their place. They are on other photos of the training people.
	PhotosBefore    *eval.Score      `json:"held_out_photos_before,omitempty"`
	Photos          *eval.Score      `json:"held_out_photos,omitempty"`
	MeanPooling     *eval.Score      `json:"mean_pooling,omitempty"` // the baseline of a learned aggregator, on the same sets
	Change          *Change          `json:"change,omitempty"`       // from the model that was fine-tuned
	Warnings        []string         `json:"warnings,omitempty"`
	Threshold       *model.Threshold `json:"threshold,omitempty"`
	Skipped         int              `json:"skipped_files"`
	AlreadyFinished bool             `json:"already_finished"`
}

// Scores are those of the model that was fine-tuned and of the new one, on whatever was held out. Either may be nil.
func (r *Result) Scores() (before, after *eval.Score) {
	return cmp.Or(r.Before, r.PhotosBefore), cmp.Or(r.Validation, r.Photos)
}

// Comparison lists the scores, and how a fine-tuned model differs from its base, as rows of a name and a value.
func (r *Result) Comparison() (rows [][]string) {
	add := func(name string, value ...any) { rows = append(rows, []string{name, fmt.Sprint(value...)}) }
	if before, _ := r.Scores(); before != nil {
		add("before", before)
	}
	if r.Photos != nil {
		add("photos", r.Photos, " on other photos of the training people, which says nothing about new people")
	}
	if r.Validation != nil {
		add("validation", r.Validation)
	}
	if r.MeanPooling != nil {
		add("frame mean", r.MeanPooling)
	}
	if _, after := r.Scores(); r.MeanPooling != nil && after != nil && after.Value < r.MeanPooling.Value {
		add("aggregator", "WORSE than the mean of its own frames")
	}
	change := r.Change
	if change != nil && change.Gain != nil {
		add("gain", change.Gain.InPoints(), " points of TAR at FAR ", change.FAR)
	}
	if change != nil && change.KeptBase {
		add("kept", "the base model, as no gain is beyond the noise")
	} else if change != nil {
		verdict := map[bool]string{true: "the base model's galleries work", false: "galleries must be enrolled again"}[change.Compatible]
		add("vectors", fmt.Sprintf("cosine %.3f with the base model's; %s", change.Likeness, verdict))
	}
	return rows
}

func (t *trainer) result(alreadyFinished bool) *Result {
	result := &Result{
		Model: t.dir.ModelPath(), Steps: t.state.Done, Skipped: len(t.data.skipped.all()),
		Threshold: t.state.Threshold, AlreadyFinished: alreadyFinished,
		MeanPooling: t.state.MeanPooling, Change: t.state.Change, Warnings: t.warnings(),
	}
	before, after := t.state.Before, cmp.Or(t.state.Best, t.state.After)
	if t.data.split.SamePeople {
		result.PhotosBefore, result.Photos = before, after
	} else {
		result.Before, result.Validation = before, after
	}
	return result
}

// warnings say why a model should not be used.
func (t *trainer) warnings() (warnings []string) {
	before, after := t.state.Before, cmp.Or(t.state.Best, t.state.After)
	base, change := t.job.Base, cmp.Or(t.state.Change, &Change{})
	switch {
	case change.KeptBase:
		return []string{fmt.Sprintf("fine-tuning gained nothing beyond the noise, so the run's model is %s, unchanged. "+
			"The last checkpoint has the new weights; more people in --validate would judge them better", base.Path)}
	case base != nil && before == nil:
		warnings = append(warnings, "nothing was held out, so the new model may be worse than the old one")
	case base != nil && after != nil && after.Value < before.Value:
		warnings = append(warnings, fmt.Sprintf("the new model scores WORSE than %s: keep using that one", base.Path))
	case after != nil && after.Value == 0:
		warnings = append(warnings, "the model matches none of the held-out photos: check that each folder holds one person, or train for longer")
	}
	if mean := t.state.MeanPooling; mean != nil && after != nil && after.Value < mean.Value {
		warnings = append(warnings, fmt.Sprintf("the aggregator scores WORSE than the mean of its own frames, which has %v", mean))
	}
	if threshold := t.state.Threshold; threshold != nil && threshold.IsCarried && !change.Compatible {
		warnings = append(warnings, "the vectors have moved far, so the base model's threshold is only a guess for them: run `gridface calibrate`")
	}
	return warnings
}
