package train

import (
	"context"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/internal/report"
	"github.com/gridface/gridface/model"
)

// finish writes the final model. The last checkpoint keeps the latest weights, from which more steps can go on.
func (t *trainer) finish(ctx context.Context, l *learner) error {
	checkpoint, err := t.snapshot(l)
	if err != nil {
		return err
	}
	if err := t.adoptBest(); err != nil {
		return err
	}
	final, err := t.finalModel(ctx)
	if err != nil {
		return err
	}
	if final.Card.Threshold == nil {
		logrus.Info("the model has no threshold; `gridface calibrate` sets one")
	}
	t.state.Threshold = final.Card.Threshold
	t.state.Finished = true
	if !t.dir.Writes() {
		return nil
	}
	if err := t.writeResults(final, checkpoint); err != nil {
		return err
	}
	if err := t.writeReport(ctx); err != nil {
		logrus.Warnf("the run is finished, but has no %s: %v", report.FileName, err)
	}
	return nil
}

// finalModel judges the model, and gives what the run hands back, with its threshold.
func (t *trainer) finalModel(ctx context.Context) (_ *model.File, err error) {
	m := t.networks.model
	if t.state.Before != nil && t.state.Best == nil {
		if t.state.After, err = t.newValidator(m, t.lastStage().input.sets).score(ctx); err != nil {
			return nil, err
		}
	}
	if err := t.scoreMeanPooling(ctx); err != nil {
		return nil, err
	}
	if t.job.Base != nil {
		return t.chooseFineTuned(ctx)
	}
	if t.data.validates() && !t.data.split.SamePeople {
		heldOut, err := t.newValidator(m, takesOnlySets(m)).embed(ctx)
		if err != nil {
			return nil, err
		}
		if m.Threshold, err = t.calibrate(ctx, heldOut); err != nil {
			return nil, err
		}
	}
	return m.Snapshot()
}

func takesOnlySets(m *model.Model) bool { return m.Aggregator.Traits().MinFrames > 1 }

// scoreMeanPooling gives a learned aggregator its baseline: the mean of the same frames.
func (t *trainer) scoreMeanPooling(ctx context.Context) (err error) {
	if !t.lastStage().input.sets || !t.data.validates() || t.job.Settings.Aggregator.Name == "mean" {
		return nil
	}
	v := t.newValidator(t.networks.model, true)
	v.sets = false
	t.state.MeanPooling, err = v.score(ctx)
	return err
}

func (t *trainer) writeResults(final, checkpoint *model.File) error {
	if err := t.dir.WriteSkipped(t.data.skipped.all()); err != nil {
		return err
	}
	if err := t.dir.WriteModel(final); err != nil {
		return err
	}
	if err := t.dir.RemoveReport(); err != nil {
		return err
	}
	return t.writeCheckpoint(checkpoint)
}
