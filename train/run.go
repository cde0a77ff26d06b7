// Package train runs a recipe's stages: the loop, the objective, optimisers, validation and checkpoints.
package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/cluster"
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/model"
)

// Job describes a run.
type Job struct {
	Settings *config.Settings
	Recipe   string // its name, if the user gave one
	Runtime  model.Runtime
	People   data.People
	Skipped  []error // files that were already left out, such as videos without a clear face
	Loader   *data.Loader
	Base     *model.File // the model to fine-tune, or nil
	Folder   string
	Force    bool // start afresh, whatever the folder holds
	Progress progress.Display
	Group    *cluster.Group // the processes that share the run, or nil
}

func (j Job) baseArchitecture() *config.Architecture {
	if j.Base == nil {
		return nil
	}
	return &j.Base.Card.Architecture
}

type run struct {
	Job
	folder          *folder
	unreadable      []error
	brokenRecords   map[string]error // of a pack; only the feed uses these two
	shown           int
	detected        []data.Photo
	split           data.Split
	canonical       []data.Photo // from prior.faces
	canonicalLoader *data.Loader
	stages          []stage
	trainee         *trainee
	state           state
	best            *model.File // in this stage; nil before its first validation
}

// Run trains, or continues the run in the job's folder. When ctx ends it saves, and returns ErrInterrupted.
func Run(ctx context.Context, job Job) (result *Result, err error) {
	runtime.LockOSThread() // each thread that computes gets its own workers and kernel cache
	defer runtime.UnlockOSThread()
	r := &run{Job: job, state: state{Settings: job.Settings, ByContent: true, Recipe: config.RecipeName(job.Recipe, job.baseArchitecture())}, brokenRecords: map[string]error{}}
	if r.folder, err = openFolder(job.Folder, job.Group.Leads()); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.folder.close()) }()

	checkpoint, err := r.prepare(ctx)
	if err == nil {
		err = r.checkAgreement()
	}
	alreadyFinished := r.state.Finished && r.folder.hasModel()
	if err == nil && !alreadyFinished {
		err = r.train(ctx, checkpoint)
	}
	if errors.Is(err, context.Canceled) {
		return nil, ErrInterrupted
	} else if err != nil {
		return nil, err
	}
	result = r.result()
	result.AlreadyFinished = alreadyFinished
	return result, nil
}

// prepare checks all that can be checked, and changes nothing. It returns the checkpoint to continue from, or nil.
func (r *run) prepare(ctx context.Context) (checkpoint *model.File, err error) {
	if r.Settings.Precision == "int8" {
		return nil, errors.New("precision int8 is only for embedding: train with auto, fp32 or bf16")
	}
	if err := r.checkBase(); err != nil {
		return nil, err
	}
	if !r.Force {
		if checkpoint, err = r.folder.latestCheckpoint(); err != nil {
			return nil, err
		}
	}
	var saved state
	if checkpoint != nil {
		if saved, err = readState(checkpoint); err == nil {
			err = r.checkSame(saved) // the settings first, as reading the data takes a while
		}
		r.state.Known, r.state.ByContent = saved.Known, saved.ByContent
	}
	if err == nil {
		err = r.readData(ctx, checkpoint)
	}
	if err == nil {
		r.stages, err = planStages(r.suitedSettings(), r.split.Train.Count())
	}
	for _, st := range r.stages {
		err = cmp.Or(err, checkBatchMemory(r.Settings, st, r.Group))
	}
	if err != nil || checkpoint == nil {
		return nil, err
	}
	if err := r.checkSame(saved); err != nil {
		return nil, err
	}
	if st := r.stages[saved.Stage]; st.steps < saved.Step {
		return nil, fmt.Errorf("%s has already taken %d steps of stage %s, more than the %d now asked for", r.Folder, saved.Step, st.name, st.steps)
	} else if st.steps > saved.Step {
		saved.Finished = false
	}
	if saved.LeftOut != r.state.LeftOut { // its scores were on other people
		saved.LeftOut = r.state.LeftOut
		saved.Before, saved.Latest, saved.Best, saved.After = nil, nil, nil, nil
	}
	saved.Settings = r.Settings
	r.state = saved
	return checkpoint, nil
}

// suitedSettings keep a rectifier that turns heads from unlearning that on photos that cannot tell it their pose.
func (r *run) suitedSettings() *config.Settings {
	c := *r.Settings
	if r.Base != nil && r.Base.Card.Rectifier.Turn > 0 && c.Rectifier.Turn > 0 && !r.split.Train.HaveLandmarks() {
		logrus.Info("the rectifier stays as it is: it turns heads, and most of these photos have no landmarks to tell their pose")
		c.Train.Freeze = append(slices.Clone(c.Train.Freeze), model.Rectifier)
	}
	return &c
}

// keepsClassifier reports whether the run is for open-set identification: a softmax with a class of strangers.
func (r *run) keepsClassifier(people data.People) bool {
	stages, err := planStages(r.Settings, 1)
	if err != nil {
		return false
	}
	last := stages[len(stages)-1]
	return last.recognises && last.loss == "softmax" && slices.ContainsFunc(people, data.Person.IsUnknown)
}

func (r *run) train(ctx context.Context, checkpoint *model.File) (err error) {
	var classes []string
	if r.keepsClassifier(r.split.Train) {
		classes = r.split.Train.Names()
	}
	if r.trainee, err = newTrainee(r.Settings, classes, r.Base, r.Runtime, r.Group); err != nil {
		return err
	}
	defer r.trainee.close()
	if c := &r.trainee.Card.Rectifier; c.Grid < data.FewestCellsToTurn || (r.Base == nil || r.Base.Card.Rectifier.Turn == 0) && !r.split.Train.HaveLandmarks() {
		c.Turn = 0 // the model says what it has learned
	}
	r.trainee.TrainedOn = r.trainedOn(checkpoint)
	if err := r.checkStagesFit(); err != nil {
		return err
	}
	r.describe()
	if checkpoint == nil {
		err = r.begin(ctx)
	} else if r.state.Done == 0 {
		checkpoint = nil // it holds what the seed has just made again
	} else {
		logrus.Infof("continuing from step %d", r.state.Done)
	}
	if err == nil && r.Group.Leads() {
		r.folder.log, err = openMetrics(r.Folder, r.state.MetricsBytes)
	}
	if err == nil && r.Group.Leads() {
		err = errors.Join(r.folder.listSkipped(r.unreadable), r.folder.listValidation(r.split))
	}
	for ; err == nil; checkpoint = nil {
		if err = r.runStage(ctx, checkpoint); err != nil || r.state.Finished {
			break
		}
		s := &r.state
		s.Stage, s.Step, s.Plateau, s.Latest, s.Best, s.BestStep, r.best = s.Stage+1, 0, plateau{}, nil, nil, 0, nil
	}
	return err
}

// begin claims the folder with a first checkpoint, so that whatever follows can be continued.
func (r *run) begin(ctx context.Context) error {
	if r.Base != nil && len(r.split.Validation) > 0 {
		base, err := r.Base.Build(r.Runtime)
		if err != nil {
			return err
		}
		defer base.Close()
		if r.state.Before, err = r.newValidator(r.stages[len(r.stages)-1].sets, false).score(ctx, base); err != nil {
			return err
		}
	}
	if !r.Group.Leads() {
		return nil
	}
	first, err := r.checkpoint(nil)
	if err == nil {
		err = r.folder.remove(r.folder.results())
	}
	if err == nil {
		err = r.writeCheckpoint(first)
	}
	if err != nil || len(r.detected) == 0 {
		return err
	}
	return data.WriteLandmarks(filepath.Join(r.Folder, landmarksName), r.detected)
}

func (r *run) describe() {
	where := r.Runtime.String()
	if r.Group != nil {
		where += fmt.Sprintf(" with %d processes", r.Group.Size())
	}
	held := fmt.Sprintf("validating on %d photos of %d people", r.split.Validation.Count(), len(r.split.Validation))
	if r.split.SamePeople {
		held = fmt.Sprintf("no people are held out, so %d other photos of %d of them pick the best weights", r.split.Validation.Count(), len(r.split.Validation))
	} else if len(r.split.Validation) == 0 {
		held = "nothing is held out"
	}
	logrus.Infof("training on %d photos of %d people, on %s; %s", r.split.Train.Count(), len(r.split.Train), where, held)
	for _, st := range r.stages {
		logrus.Infof("stage %s: %d steps of %d images, for the %s", st.name, st.steps, st.batch, strings.Join(st.trains, " and "))
	}
}
