package train

import (
	"context"
	"errors"
	"runtime"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/train/rundir"
)

// Job is Options with everything opened and listed, so that several runs can share that work.
type Job struct {
	Settings   *config.Settings
	Recipe     string // its name, if the user gave one
	Runtime    model.Runtime
	People     data.People
	Validation data.People // to judge by; nil to hold some of People out
	Skipped    []error     // files that were already left out, such as videos without a clear face
	Loader     *load.Loader
	Base       *model.File // the model to fine-tune, or nil
	Teacher    *model.File // or nil
	Folder     string
	Force      bool // start afresh, whatever the folder holds
	Progress   progress.Display
	Group      *cluster.Group // the processes that share the run, or nil
}

// LoadSettings puts a file and assignments over the job's recipe, or over the settings of the run that it continues.
func (j Job) LoadSettings(file string, set []string) (*config.Settings, error) {
	sources := j.sources()
	sources.File = file
	sources.Set = set
	checkpoint, saved, err := j.earlierRun()
	if err != nil {
		return nil, err
	}
	if checkpoint != nil {
		sources.Stored = &config.Stored{Settings: saved.Settings, Recipe: saved.Recipe}
	}
	return config.Load(sources)
}

// earlierRun gives the checkpoint to continue from, which is nil for a new run, and its state.
func (j Job) earlierRun() (*model.File, state, error) {
	if j.Force {
		return nil, state{}, nil
	}
	checkpoint, err := rundir.At(j.Folder).LatestCheckpoint()
	if err != nil || checkpoint == nil {
		return nil, state{}, err
	}
	saved, err := readState(checkpoint)
	return checkpoint, saved, err
}

func (j Job) sources() config.Sources {
	return config.Sources{Recipe: j.Recipe, Base: architectureOf(j.Base), Teacher: architectureOf(j.Teacher)}
}

func architectureOf(file *model.File) *config.Architecture {
	if file == nil {
		return nil
	}
	return &file.Card.Architecture
}

// Run is the package's Run for a job.
func (j Job) Run(ctx context.Context) (result *Result, err error) {
	runtime.LockOSThread() // each thread that computes gets its own workers and kernel cache
	defer runtime.UnlockOSThread()
	dir, err := rundir.Open(j.Folder, j.Group.Leads())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()

	t := &trainer{job: j, dir: dir}
	t.state = state{Settings: j.Settings, ByContent: true, Recipe: j.sources().RecipeName()}
	result, err = t.run(ctx)
	if errors.Is(err, context.Canceled) {
		return nil, ErrInterrupted
	}
	if err != nil {
		return nil, err
	}
	if j.Group.Leads() {
		for _, warning := range result.Warnings {
			logrus.Warn(warning)
		}
	}
	return result, nil
}
