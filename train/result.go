package train

import (
	"cmp"

	"github.com/gridface/gridface/model"
)

// Result is what a finished run made.
type Result struct {
	Model      string `json:"model"`
	Steps      int    `json:"steps"`
	Before     *Score `json:"validation_before,omitempty"` // of the model that was fine-tuned
	Validation *Score `json:"validation,omitempty"`
	// Where no people can be held out, these two take their place. They are on other photos of the training people.
	PhotosBefore    *Score           `json:"held_out_photos_before,omitempty"`
	Photos          *Score           `json:"held_out_photos,omitempty"`
	Threshold       *model.Threshold `json:"threshold,omitempty"`
	Skipped         int              `json:"skipped_files"`
	AlreadyFinished bool             `json:"already_finished"`
}

// Scores are those of the model that was fine-tuned and of the new one, on whatever was held out. Either may be nil.
func (r *Result) Scores() (before, after *Score) {
	return cmp.Or(r.Before, r.PhotosBefore), cmp.Or(r.Validation, r.Photos)
}

func (r *run) result() *Result {
	result := &Result{Model: r.folder.modelPath(), Steps: r.state.Done, Skipped: len(r.skipped()), Threshold: r.state.Threshold}
	if final := cmp.Or(r.state.Best, r.state.After); r.split.SamePeople {
		result.PhotosBefore, result.Photos = r.state.Before, final
	} else {
		result.Before, result.Validation = r.state.Before, final
	}
	return result
}
