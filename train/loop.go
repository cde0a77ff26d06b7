package train

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn/optim"
	"github.com/gridface/gridface/train/rundir"
)

// loop runs one stage.
type loop struct {
	trainer   *trainer
	state     *state // the trainer's
	stage     stage
	targets   targets
	learner   *learner
	validator *validator // nil if the stage is not validated
	health    health

	bar    progress.Bar
	since  time.Time // of the last line of metrics
	images int       // since then
}

func (t *trainer) newLoop(ctx context.Context) (*loop, error) {
	st, m, base := t.stages[t.state.Stage], t.networks.model, t.job.Base
	firstForBackbone := slices.IndexFunc(t.stages, func(st stage) bool { return st.learns(model.Backbone) })
	targets, err := t.targetsOf(ctx, st)
	if err != nil {
		return nil, err
	}
	learner, err := newLearner(t.networks, t.job.Settings, t.job.Group, lesson{
		stage:         st,
		anchors:       targets.anchors,
		classes:       len(t.data.peopleFor(st)),
		ownClassifier: t.state.Stage == len(t.stages)-1 && len(m.Classes) > 0,
		fromScratch:   base == nil && t.state.Stage == firstForBackbone,
	})
	if err != nil {
		return nil, err
	}
	l := &loop{trainer: t, state: &t.state, stage: st, targets: targets, learner: learner}
	retunesRectifier := st.learns(model.Rectifier) && base != nil && base.Card.Rectifier.Grid > 0
	// An anchored stage is judged once, after its blend: the best of several scores would overstate its gain.
	if (st.recognises || retunesRectifier) && t.data.validates() && !st.needsAnchors() {
		l.validator = t.newValidator(m, st.input.sets)
		l.validator.keepsFeatures = st.input.cached
	}
	return l, nil
}

// run continues from the checkpoint, or for nil starts the stage.
func (l *loop) run(ctx context.Context, checkpoint *model.File) error {
	isTrained := l.trainer.job.Base != nil || l.state.Trained
	if checkpoint != nil {
		if err := l.trainer.restore(checkpoint, l.learner); err != nil {
			return err
		}
	} else if l.validator != nil && isTrained {
		if err := l.validate(ctx); err != nil { // a trained model competes with what becomes of it
			return err
		}
	}
	if l.state.Step == l.stage.steps {
		return nil
	}
	return l.train(ctx)
}

func (l *loop) train(ctx context.Context) error {
	job := l.trainer.job
	batches, err := l.stage.input.batches(ctx, l.trainer.newFeeder(l.stage, l.targets))
	if err != nil {
		return err
	}
	l.bar = job.Progress.Start(l.stage.name, l.state.Step, l.stage.steps)
	defer l.bar.Close()
	l.since = time.Now()

	for step, b := range parallel.Ahead(l.state.Step, l.stage.steps, batches) {
		if b.err != nil {
			return b.err
		}
		stopping, err := b.allGather(job.Group, ctx.Err() != nil)
		if err != nil {
			return err
		}
		if err := l.step(b, step); err != nil {
			return fmt.Errorf("stage %s, step %d: %w", l.stage.name, step+1, err)
		}
		if job.Group == nil {
			stopping = ctx.Err() != nil // alone, it need not wait for the next step
		}
		// A validation is finished even after a signal, so that the checkpoint is that of an unbroken run.
		if err := l.afterStep(context.WithoutCancel(ctx), stopping); err != nil {
			return err
		}
		if stopping {
			return ErrInterrupted
		}
	}
	return nil
}

func (l *loop) step(b batch, step int) error {
	if err := l.learner.step(b, step, l.rate(step)); err != nil {
		return err
	}
	l.state.Step++
	l.state.Done++
	l.state.Trained = l.state.Trained || l.stage.recognises
	l.images += b.whole.images
	l.bar.Advance(1, b.whole.images)
	return nil
}

func (l *loop) rate(step int) float64 {
	return l.stage.rate * optim.RateFactor(l.trainer.job.Settings.Train, step, l.stage.steps, l.state.Plateau)
}

// afterStep logs, validates and saves when those are due. Only then does the host wait for the device.
func (l *loop) afterStep(ctx context.Context, stopping bool) error {
	settings := l.trainer.job.Settings
	due := func(every int) bool { return every > 0 && l.state.Step%every == 0 || l.state.Step == l.stage.steps }
	validateEvery := settings.Validation.Every
	if validateEvery == 0 {
		validateEvery = max(l.stage.steps/10, 10)
	}
	validating := l.validator != nil && due(validateEvery)
	saving := stopping || due(settings.Train.CheckpointEvery)
	if !validating && !saving && !due(settings.Train.LogEvery) && !due(collapsePatience) {
		return nil
	}
	// The clock is asked only at steps that are logged anyway, so that it changes no line of the metrics.
	isOverdue, err := l.trainer.isCheckpointOverdue()
	if err != nil {
		return err
	}
	saving = saving || isOverdue

	figures, steps, err := l.learner.takeFigures(validating || saving)
	if err != nil {
		return err
	}
	l.health.observe(figures, steps)
	if l.health.isLost(l.state.Step == l.stage.steps) {
		return l.giveUp(l.health.problem)
	}
	isHealthy := l.health.problem == ""
	if err := l.log(ctx, figures, validating && isHealthy); err != nil {
		return err
	}
	if saving && isHealthy {
		if err := l.save(); err != nil {
			return err
		}
	}
	l.images = 0
	l.since = time.Now()
	return nil
}

// log writes a line of metrics, with a validation's score if one is asked for.
func (l *loop) log(ctx context.Context, figures map[string]float64, validating bool) error {
	line := rundir.Metrics{
		Step:            l.state.Done,
		Stage:           l.stage.name,
		Loss:            figures[totalFigure],
		Figures:         figures,
		LearningRate:    l.rate(l.state.Step - 1),
		ImagesPerSecond: float64(l.images) / time.Since(l.since).Seconds(),
	}
	delete(figures, totalFigure)
	l.bar.Note(fmt.Sprintf("loss %.4g", line.Loss))
	if !validating {
		return l.trainer.dir.AddMetrics(line)
	}
	err := l.validate(ctx)
	if errors.Is(err, model.ErrNotFinite) {
		return l.giveUp("the model's output is not finite. Lower train.learning_rate")
	} else if err != nil {
		return err
	}
	if l.trainer.data.split.SamePeople {
		line.HeldOutPhotos = l.state.Latest
	} else {
		line.Validation = l.state.Latest
	}
	return l.trainer.dir.AddMetrics(line)
}

// validate scores the model, and keeps its weights if they are the best so far.
func (l *loop) validate(ctx context.Context) error {
	t, state := l.trainer, l.state
	score, err := l.validator.score(ctx)
	if err != nil {
		return err
	}
	logrus.Infof("%s, step %d of %d: %s %v", l.stage.name, state.Step, l.stage.steps, t.data.scoreName(), score)
	state.Latest = score
	state.Plateau.Observe(state.Best == nil || score.Value > state.Best.Value, t.job.Settings.Train.Patience)
	if state.Best != nil && score.Value < state.Best.Value {
		return nil
	}
	state.Best = score
	state.BestStep = state.Step
	t.best, err = t.networks.model.Snapshot()
	return err
}

func (l *loop) save() error {
	// The loss was measured before the last update, which may itself have broken the weights.
	isFinite, err := l.trainer.networks.areFinite()
	if err != nil {
		return err
	}
	if !isFinite {
		return l.giveUp("the weights are not finite. Lower train.learning_rate")
	}
	return l.trainer.save(l.learner)
}

// giveUp ends a run that has gone wrong, and says what is left of it.
func (l *loop) giveUp(problem string) error {
	best, dir := l.trainer.best, l.trainer.dir
	if err := l.trainer.saver.wait(); err != nil {
		return err
	}
	if best != nil {
		if err := dir.WriteModel(best); err != nil {
			return err
		}
	}
	kept := "No model was good enough to keep"
	if best != nil || dir.HasModel() {
		kept = "The last good model is " + dir.ModelPath()
	}
	return failure{fmt.Errorf("stage %s stopped at step %d: %s. %s", l.stage.name, l.state.Step, problem, kept)}
}
