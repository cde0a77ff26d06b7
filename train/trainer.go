package train

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
	"github.com/gridface/gridface/train/rundir"
)

// trainer takes one job through its stages.
type trainer struct {
	job      Job
	dir      *rundir.Dir
	data     *dataset
	stages   []stage
	networks *networks
	state    state
	saver    saver
	best     *model.File // the weights that validated best in this stage; nil before its first validation
}

func (t *trainer) run(ctx context.Context) (*Result, error) {
	checkpoint, err := t.prepare(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.checkAgreement(); err != nil {
		return nil, err
	}
	if t.state.Finished && t.dir.HasModel() {
		return t.result(true), nil
	}

	if err := t.buildNetworks(checkpoint); err != nil {
		return nil, err
	}
	defer t.networks.close()
	if err := t.checkStagesFit(); err != nil {
		return nil, err
	}
	t.describe()
	t.saver.started = time.Now()
	if err := t.begin(ctx, checkpoint); err != nil {
		return nil, err
	}
	if t.state.Done == 0 {
		checkpoint = nil // it holds what the seed has just made again
	}
	if err := t.runStages(ctx, checkpoint); err != nil {
		return nil, err
	}
	return t.result(false), nil
}

func (t *trainer) buildNetworks(checkpoint *model.File) (err error) {
	people, base := t.data.split.Train, t.job.Base
	var classes []string
	if keepsClassifier(t.job.Settings, people) {
		classes = people.Names()
	}
	t.networks, err = newNetworks(t.job.Settings, classes, base, t.job.Runtime)
	if err != nil {
		return err
	}
	m := t.networks.model
	m.TrainedOn = t.trainedOn(checkpoint)
	learnsToTurn := people.HaveLandmarks() || base != nil && base.Card.Rectifier.Turn > 0
	if !learnsToTurn || m.Card.Rectifier.Grid < gridface.FewestCellsToTurn {
		m.Card.Rectifier.Turn = 0 // the model says what it has learned
	}
	return nil
}

// begin readies the folder. The checkpoint is nil for a new run.
func (t *trainer) begin(ctx context.Context, checkpoint *model.File) error {
	if checkpoint == nil {
		if err := t.scoreBase(ctx); err != nil {
			return err
		}
		if err := t.claimFolder(); err != nil {
			return err
		}
	} else if t.state.Done > 0 {
		logrus.Infof("continuing from step %d", t.state.Done)
	}
	if err := t.dir.OpenMetrics(t.state.MetricsBytes); err != nil {
		return err
	}
	if err := t.dir.WriteSkipped(t.data.skipped.files); err != nil || t.data.split.SamePeople {
		return err
	}
	return t.dir.WriteValidation(t.data.split.Validation.Names())
}

func (t *trainer) scoreBase(ctx context.Context) error {
	if t.job.Base == nil || !t.data.validates() {
		return nil
	}
	base, err := t.job.Base.Build(t.job.Runtime)
	if err != nil {
		return err
	}
	defer base.Close()
	t.state.Before, err = t.newValidator(base, t.lastStage().input.sets).score(ctx)
	return err
}

// claimFolder writes a first checkpoint, so that whatever follows can be continued.
func (t *trainer) claimFolder() error {
	if !t.dir.Writes() {
		return nil
	}
	first, err := t.snapshot(nil)
	if err != nil {
		return err
	}
	if err := t.dir.Clear(); err != nil {
		return err
	}
	if err := t.writeCheckpoint(first); err != nil {
		return err
	}
	return t.dir.WriteLandmarks(t.data.detected)
}

func (t *trainer) lastStage() stage { return t.stages[len(t.stages)-1] }

// runStages starts at the stage that the state names, from the checkpoint unless that is nil.
func (t *trainer) runStages(ctx context.Context, checkpoint *model.File) error {
	for {
		if err := t.runStage(ctx, checkpoint); err != nil || t.state.Finished {
			return err
		}
		t.state.nextStage()
		t.best = nil
		checkpoint = nil
	}
}

func (t *trainer) runStage(ctx context.Context, checkpoint *model.File) error {
	loop, err := t.newLoop(ctx)
	if err != nil {
		return err
	}
	defer loop.learner.close()
	if err := errors.Join(loop.run(ctx, checkpoint), t.saver.wait()); err != nil {
		return err
	}
	if t.state.Stage == len(t.stages)-1 {
		return t.finish(ctx, loop.learner)
	}
	return t.adoptBest()
}

// adoptBest makes the stage's best weights the model's.
func (t *trainer) adoptBest() error {
	if t.stages[t.state.Stage].needsAnchors() {
		return t.blendWithBase()
	}
	if t.best == nil {
		return nil
	}
	if t.state.BestStep == 0 {
		logrus.Warnf("stage %s never validated better than it began, so its changes are dropped", t.stages[t.state.Stage].name)
	}
	m := t.networks.model
	return m.Run(tensor.Inference, func(s *tensor.Scope) { m.Weights.Assign(s, t.best.Arrays) })
}

// pipeline embeds this run's photos, with all its processes.
func (t *trainer) pipeline(m *model.Model, display progress.Display) embed.Pipeline {
	loader := t.data.loader
	if m.Input != loader.Crop {
		loader = loader.For(m.Input)
	}
	return embed.Pipeline{Model: m, Loader: loader, Progress: display, Group: t.job.Group}
}

func (t *trainer) describe() {
	where, split := t.job.Runtime.String(), t.data.split
	if t.job.Group != nil {
		where += fmt.Sprintf(" with %d processes", t.job.Group.Size())
	}
	held := fmt.Sprintf("validating on %d photos of %d people", split.Validation.Count(), len(split.Validation))
	if split.SamePeople {
		held = fmt.Sprintf("no people are held out, so %d other photos of %d of them pick the best weights", split.Validation.Count(), len(split.Validation))
	} else if !t.data.validates() {
		held = "nothing is held out"
	}
	logrus.Infof("training on %d photos of %d people, on %s; %s", split.Train.Count(), len(split.Train), where, held)
	for _, st := range t.stages {
		logrus.Infof("stage %s: %d steps of %d images, for the %s", st.name, st.steps, st.batch, strings.Join(st.modules, " and "))
	}
}
