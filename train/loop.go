package train

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/report"
	"github.com/gridface/gridface/tensor"
)

// ErrInterrupted means that a run was asked to stop, and saved itself.
var ErrInterrupted = errors.New("interrupted; run the same command again to continue")

// A collapse may pass, so it stops a run only after this many steps.
const collapsePatience = 60

// loop runs one stage.
type loop struct {
	*run
	*learner
	validator *validator // nil if the stage is not validated
	bar       progress.Bar
	since     time.Time
	images    int
	sickFor   int // steps
}

func (r *run) runStage(ctx context.Context, resumed *model.File) error {
	st := r.stages[r.state.Stage]
	isLast := r.state.Stage == len(r.stages)-1
	learner, err := newLearner(r.trainee, st, len(r.peopleFor(st)), isLast && len(r.trainee.Classes) > 0)
	if err != nil {
		return err
	}
	defer learner.close()
	learner.fromScratch = r.Base == nil && slices.IndexFunc(r.stages, func(st stage) bool { return st.learns(model.Backbone) }) == r.state.Stage
	l := &loop{run: r, learner: learner}
	retunes := st.learns(model.Rectifier) && r.Base != nil && r.Base.Card.Rectifier.Grid > 0
	if (st.recognises || retunes) && len(r.split.Validation) > 0 {
		l.validator = r.newValidator(st.sets, st.cached())
	}
	if resumed != nil {
		err = l.restore(resumed)
	} else if l.validator != nil && (r.Base != nil || r.state.Trained) {
		err = l.validate(ctx) // a trained model competes with what becomes of it
	}
	if err == nil && r.state.Step < st.steps {
		err = l.takeSteps(ctx)
	}
	if err == nil && isLast {
		return l.finish(ctx)
	} else if err == nil {
		return r.adoptBest()
	}
	return err
}

func (l *loop) takeSteps(ctx context.Context) error {
	c, st, state := l.Settings, l.stage, &l.state
	feed, err := l.newFeed(ctx, st)
	if err != nil {
		return err
	}
	l.bar, l.since = l.Progress.Start(st.name, state.Step, st.steps), time.Now()
	defer l.bar.Close()
	validateEvery := c.Validation.Every
	if validateEvery == 0 {
		validateEvery = max(st.steps/10, 10)
	}
	for step, b := range data.Ahead(state.Step, st.steps, feed) {
		if b.err != nil {
			return b.err
		}
		stopping, err := b.meet(l.Group, ctx.Err() != nil)
		if err != nil {
			return err
		}
		rate := st.rate * rateFactor(c.Train, step, st.steps, state.Plateau)
		if err := l.step(b, step, rate); err != nil {
			return fmt.Errorf("stage %s, step %d: %w", st.name, step+1, err)
		}
		state.Step, state.Done, state.Trained = step+1, state.Done+1, state.Trained || st.recognises
		l.images += b.whole.images
		l.bar.Advance(1, b.whole.images)

		due := func(every int) bool { return state.Step%every == 0 || state.Step == st.steps }
		stopping = stopping || l.Group == nil && ctx.Err() != nil // alone, it need not wait for the next step
		validating, saving := l.validator != nil && due(validateEvery), stopping || due(c.Train.CheckpointEvery)
		if validating || saving || due(c.Train.LogEvery) || due(collapsePatience) {
			// A validation is finished even after a signal, so that the checkpoint is that of an unbroken run.
			if err := l.review(context.WithoutCancel(ctx), rate, validating, saving); err != nil {
				return err
			}
		}
		if stopping {
			return ErrInterrupted
		}
	}
	return nil
}

// review logs the steps since the last one, and validates and saves only a healthy model.
func (l *loop) review(ctx context.Context, rate float64, validating, saving bool) error {
	steps := l.meter.steps
	var means map[string]float64
	if err := l.onDevice(tensor.Inference, func(s *tensor.Scope) {
		if means = l.meter.take(s, l.Group); validating || saving {
			l.shareStatistics(s)
		}
	}); err != nil {
		return err
	}
	problem, hopeless := diagnose(means)
	if l.sickFor += steps; problem == "" {
		l.sickFor = 0
	} else if hopeless || l.sickFor >= collapsePatience || l.state.Step == l.stage.steps {
		return l.giveUp(problem)
	}
	line := Metrics{
		Step: l.state.Done, Stage: l.stage.name, Loss: means[totalFigure], Figures: means, LearningRate: rate,
		ImagesPerSecond: float64(l.images) / time.Since(l.since).Seconds(),
	}
	delete(means, totalFigure)
	l.bar.Note(fmt.Sprintf("loss %.4g", line.Loss))
	if validating && problem == "" {
		if err := l.validate(ctx); errors.Is(err, model.ErrNotFinite) {
			return l.giveUp("the model's output is not finite. Lower train.learning_rate")
		} else if err != nil {
			return err
		}
		if l.split.SamePeople {
			line.HeldOutPhotos = l.state.Latest
		} else {
			line.Validation = l.state.Latest
		}
	}
	var err error
	if l.Group.Leads() {
		err = l.folder.log.add(line)
	}
	if err == nil && saving && problem == "" {
		err = l.save()
	}
	l.images, l.since = 0, time.Now()
	return err
}

// shareStatistics gives every process the leader's running statistics, so that all validate and keep one model.
func (l *loop) shareStatistics(s *tensor.Scope) {
	l.takeLeaders(s, slices.DeleteFunc(slices.Clone(l.Weights.Stored), func(t tensor.Named) bool { return !t.Buffer }))
}

func (l *loop) validate(ctx context.Context) error {
	score, err := l.validator.score(ctx, l.Model)
	if err != nil {
		return err
	}
	state := &l.state
	state.Latest = score
	state.Plateau.observe(state.Best == nil || score.Value > state.Best.Value, l.Settings.Train.Patience)
	logrus.Infof("%s, step %d of %d: %s %v", l.stage.name, state.Step, l.stage.steps, l.scoreName(), score)
	if state.Best == nil || score.Value >= state.Best.Value {
		state.Best, state.BestStep = score, state.Step
		l.best, err = l.Snapshot()
	}
	return err
}

// giveUp ends a run that has gone wrong, and says what is left of it.
func (l *loop) giveUp(problem string) error {
	if l.best != nil && l.Group.Leads() {
		if err := l.best.Write(l.folder.modelPath()); err != nil {
			return err
		}
	}
	kept := "No model was good enough to keep"
	if l.best != nil || l.folder.hasModel() {
		kept = "The last good model is " + l.folder.modelPath()
	}
	return failure{fmt.Errorf("stage %s stopped at step %d: %s. %s", l.stage.name, l.state.Step, problem, kept)}
}

type failure struct{ error }

// IsFailure reports whether a run ended because it diverged or collapsed.
func IsFailure(err error) bool {
	_, failed := errors.AsType[failure](err)
	return failed
}

// adoptBest makes the stage's best weights the model's.
func (r *run) adoptBest() error {
	if r.best == nil {
		return nil
	}
	if r.state.BestStep == 0 {
		logrus.Warnf("stage %s never validated better than it began, so its changes are dropped", r.stages[r.state.Stage].name)
	}
	return r.trainee.Run(tensor.Inference, func(s *tensor.Scope) { r.trainee.Weights.Assign(s, r.best.Arrays) })
}

// finish writes the final model. The last checkpoint keeps the latest weights, from which more steps can go on.
func (l *loop) finish(ctx context.Context) error {
	checkpoint, err := l.checkpoint(l.learner)
	if err == nil {
		err = l.adoptBest()
	}
	if err == nil && l.state.Before != nil && l.state.Best == nil {
		l.state.After, err = l.newValidator(l.stage.sets, false).score(ctx, l.Model)
	}
	if err == nil {
		l.Threshold, err = l.calibrate(ctx)
	}
	if l.state.Finished, l.state.Threshold = true, l.Threshold; err != nil || !l.Group.Leads() {
		return err
	}
	if err := l.folder.listSkipped(l.skipped()); err != nil {
		return err
	}
	final, err := l.Snapshot()
	if err == nil {
		err = final.Write(l.folder.modelPath())
	}
	if err == nil {
		err = l.folder.remove(l.folder.matching(report.FileName)) // of fewer steps
	}
	if err == nil {
		err = l.writeCheckpoint(checkpoint)
	}
	if err != nil {
		return err
	}
	if err := l.writeReport(ctx); err != nil {
		logrus.Warnf("the run is finished, but has no %s: %v", report.FileName, err)
	}
	return nil
}
