package train

import (
	"cmp"

	"github.com/sirupsen/logrus"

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
	Threshold       *model.Threshold `json:"threshold,omitempty"`
	Skipped         int              `json:"skipped_files"`
	AlreadyFinished bool             `json:"already_finished"`
}

// Scores are those of the model that was fine-tuned and of the new one, on whatever was held out. Either may be nil.
func (r *Result) Scores() (before, after *eval.Score) {
	return cmp.Or(r.Before, r.PhotosBefore), cmp.Or(r.Validation, r.Photos)
}

// result also warns of a model that should not be used.
func (t *trainer) result(alreadyFinished bool) *Result {
	result := &Result{
		Model: t.dir.ModelPath(), Steps: t.state.Done, Skipped: len(t.data.skipped.all()),
		Threshold: t.state.Threshold, AlreadyFinished: alreadyFinished,
	}
	before, after := t.state.Before, cmp.Or(t.state.Best, t.state.After)
	if t.data.split.SamePeople {
		result.PhotosBefore, result.Photos = before, after
	} else {
		result.Before, result.Validation = before, after
	}
	base := t.job.Base
	switch {
	case !t.job.Group.Leads():
	case base != nil && before == nil:
		logrus.Warn("nothing was held out, so the new model may be worse than the old one")
	case base != nil && after != nil && after.Value < before.Value:
		logrus.Warnf("the new model scores WORSE than %s: keep using that one", base.Path)
	case after != nil && after.Value == 0:
		logrus.Warn("the model matches none of the held-out photos: check that each folder holds one person, or train for longer")
	}
	return result
}
