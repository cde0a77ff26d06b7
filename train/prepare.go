package train

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
)

// prepare reads the data, plans the stages and checks all that can be checked. It changes no file.
// It returns the checkpoint to continue from, or nil.
func (t *trainer) prepare(ctx context.Context) (*model.File, error) {
	if t.job.Settings.Precision == "int8" {
		return nil, errors.New("precision int8 is only for embedding: train with auto, fp32, bf16 or fp16")
	}
	if t.job.Base != nil {
		t.state.Base = t.job.Base.Checksum()
		if err := t.checkBase(); err != nil {
			return nil, err
		}
	}
	if t.job.Teacher != nil {
		t.state.Teacher = t.job.Teacher.Checksum()
	}
	checkpoint, saved, err := t.job.earlierRun()
	if err != nil {
		return nil, err
	}
	if checkpoint != nil {
		if err := t.checkSame(saved); err != nil { // the settings first, as reading the data takes a while
			return nil, err
		}
		t.state.Known = saved.Known
		t.state.ByContent = saved.ByContent
	}
	if err := t.readData(ctx, checkpoint); err != nil {
		return nil, err
	}
	if err := t.plan(); err != nil || checkpoint == nil {
		return nil, err
	}
	return checkpoint, t.continueFrom(saved)
}

func (t *trainer) plan() (err error) {
	t.stages, err = planStages(t.suitedSettings(), t.data.split.Train.Count())
	if err != nil {
		return err
	}
	for _, st := range t.stages {
		if st.needsAnchors() && (t.job.Base == nil || st.input.sets) {
			return fmt.Errorf("the loss %s is for fine-tuning a model on photos, and stage %s does not do that", st.loss, st.name)
		}
		if err := checkBatchMemory(t.job.Settings, st, t.job.Group); err != nil {
			return err
		}
	}
	return t.checkTeacher()
}

// suitedSettings keep a rectifier that turns heads from unlearning that on photos that cannot tell it their pose.
func (t *trainer) suitedSettings() *config.Settings {
	c, base := *t.job.Settings, t.job.Base
	if base != nil && base.Card.Rectifier.Turn > 0 && c.Rectifier.Turn > 0 && !t.data.split.Train.HaveLandmarks() {
		logrus.Info("the rectifier stays as it is: it turns heads, and most of these photos have no landmarks to tell their pose")
		c.Train.Freeze = append(slices.Clone(c.Train.Freeze), model.Rectifier)
	}
	return &c
}

func (t *trainer) continueFrom(saved state) error {
	if err := t.checkSame(saved); err != nil {
		return err
	}
	st := t.stages[saved.Stage]
	if st.steps < saved.Step {
		return fmt.Errorf("%s has already taken %d steps of stage %s, more than the %d now asked for", t.job.Folder, saved.Step, st.name, st.steps)
	}
	if st.steps > saved.Step {
		saved.Finished = false
	}
	if saved.LeftOut != t.state.LeftOut { // its scores were on other people
		saved.LeftOut = t.state.LeftOut
		saved.forgetScores()
	}
	saved.Settings = t.job.Settings
	t.state = saved
	return nil
}
