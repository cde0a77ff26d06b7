package train

import (
	"encoding/json"
	"fmt"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn/optim"
)

// state is where a run stands. Checkpoints store it, so its JSON is part of their format.
// It needs no random state and no place in the data: both follow from the seed and the step.
type state struct {
	Settings  *config.Settings
	Recipe    string            // empty for a run that began before format 3
	Data      map[string]string // data.Survey's checksums
	ByContent bool              // false for a run from before format 3, which told crops by their size
	Base      string            // the checksum of the model that is fine-tuned
	Teacher   string            `json:",omitempty"` // the checksum of the model that is learned from
	Before    *eval.Score       // of the model that is fine-tuned
	Known     model.NameSet     // those in Data whom that model was trained on
	LeftOut   int               // held-out people who do not validate, as the model was trained on them

	Stage, Step  int // the steps taken in this stage
	Done         int // in all stages
	Trained      bool
	Plateau      optim.Plateau
	Latest, Best *eval.Score // in this stage
	BestStep     int
	MetricsBytes int64

	Finished    bool
	Threshold   *model.Threshold
	MeanPooling *eval.Score `json:",omitempty"` // of the final model's frames
	Change      *Change     `json:",omitempty"`
	After       *eval.Score // of the final model, if its stage was not validated
}

func (s *state) nextStage() {
	s.Stage++
	s.Step = 0
	s.Plateau = optim.Plateau{}
	s.Latest, s.Best = nil, nil
	s.BestStep = 0
}

func (s *state) forgetScores() { s.Before, s.Latest, s.Best, s.After = nil, nil, nil, nil }

func readState(checkpoint *model.File) (saved state, err error) {
	// A setting that the checkpoint does not know was at its default.
	if saved.Settings, err = config.Defaults(); err != nil {
		return saved, err
	}
	saved.Settings.Architecture = checkpoint.Card.Architecture // which has been migrated
	saved.Settings.Sets.JointFrames = 0
	if err := json.Unmarshal(checkpoint.Arrays[model.StateName].Bytes, &saved); err != nil {
		return saved, fmt.Errorf("%s is not a checkpoint: %w", checkpoint.Path, err)
	}
	if sets := &saved.Settings.Sets; sets.JointFrames == 0 { // version 1 had no such limit
		sets.JointFrames = sets.MaxFrames
	}
	return saved, nil
}
