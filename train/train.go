// Package train trains and fine-tunes models. Run is the entry for Go programs and for the command alike.
//
// A run is a list of stages (stages.go). One loop (loop.go) takes each through its steps (step.go).
package train

import (
	"cmp"
	"context"
	"errors"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/outputs"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/published"
	"github.com/gridface/gridface/train/rundir"
)

// ErrInterrupted means that a run was asked to stop, and saved itself.
var ErrInterrupted = errors.New("interrupted; run the same command again to continue")

// Bar shows the progress of one task. Any goroutine may call it.
type Bar = progress.Bar

// Options describe a run, as the flags of `gridface train` do. Only Data and Out are needed.
type Options struct {
	Data      string // a folder with one sub-folder for each person, or an insightface pack
	People    string // a file that lists the people to keep
	Landmarks string // a CSV file of landmarks to align the faces by
	Aligned   bool   // the images are aligned face crops

	Validate string // other people, laid out like Data, to judge by in place of held-out ones

	Teacher string // a model whose vectors are learned
	Base    string // a model, checkpoint or run to fine-tune
	Out     string // the run's folder
	Force   bool   // start afresh, whatever it holds

	Recipe string
	Config string   // a YAML file of settings
	Set    []string // settings as key=value
	Device string   // auto, cpu, cuda or cuda:N

	// Progress starts a bar for a stage or another task. Some of its units may be done already.
	Progress func(task string, done, total int) Bar
	Group    *cluster.Group // the processes that the command has joined, or nil
}

// Run trains, or continues the run in Out. When ctx ends it saves, and returns ErrInterrupted.
func Run(ctx context.Context, options Options) (*Result, error) {
	if options.Data == "" || options.Out == "" {
		return nil, errors.New("a run needs data to train on, and a folder to write to")
	}
	job, err := options.newJob(ctx)
	if err != nil {
		return nil, err
	}
	if err := options.checkInputsStay(job.Settings); err != nil {
		return nil, err
	}

	detector := detect.New(job.Settings.Detector)
	defer detector.Close()
	source := embed.Dataset{Root: options.Data, People: options.People, Landmarks: options.Landmarks, Aligned: options.Aligned, Unlabelled: job.Teacher != nil}
	if err := job.findPeople(ctx, source, options.Validate, embed.Videos{Detector: detector, Settings: job.Settings.Video}); err != nil {
		return nil, err
	}
	cacheBytes := load.CacheBytes(job.Settings.Data.CacheMB) / job.Group.LocalWorldSize()
	job.Loader = source.NewLoader(job.Settings.Input, detector, cacheBytes)
	return job.Run(ctx)
}

// findPeople lists the data. The base model or the teacher, if there is one, follows the people through videos.
func (j *Job) findPeople(ctx context.Context, source embed.Dataset, validate string, videos embed.Videos) (err error) {
	if known := cmp.Or(j.Base, j.Teacher); known != nil && known.Card.Aggregator.Name != "paper" {
		m, err := known.Build(j.Runtime)
		if err != nil {
			return err
		}
		defer m.Close()
		var done func()
		videos, done = videos.With(m)
		defer done()
	}
	if j.People, j.Skipped, err = source.FindPeople(ctx, videos, j.Settings.Data.MaxUnreadable, j.Progress); err != nil || validate == "" {
		return err
	}
	var skipped []error
	j.Validation, skipped, err = embed.Dataset{Faces: source.Faces, Root: validate}.FindPeople(ctx, videos, j.Settings.Data.MaxUnreadable, j.Progress)
	j.Skipped = append(j.Skipped, skipped...)
	return err
}

// newJob reads the models and the settings, and opens the device.
func (o Options) newJob(ctx context.Context) (job Job, err error) {
	job = Job{Recipe: o.Recipe, Folder: o.Out, Force: o.Force, Progress: o.Progress, Group: o.Group}
	if o.Base != "" {
		if job.Base, err = published.Read(ctx, o.Base); err != nil {
			return job, err
		}
	}
	if o.Teacher != "" {
		if job.Teacher, err = published.Read(ctx, o.Teacher); err != nil {
			return job, err
		}
	}
	if job.Settings, err = job.LoadSettings(o.Config, o.Set); err != nil {
		return job, err
	}
	job.Runtime, err = model.NewRuntime(cmp.Or(o.Device, "auto"), job.Settings)
	return job, err
}

func (o Options) checkInputsStay(settings *config.Settings) error {
	var guard outputs.Guard
	guard.Reads(o.Data, o.People, o.Landmarks, o.Validate, o.Base, o.Teacher, o.Config)
	guard.ReadsFilesOf(settings)
	return guard.CheckNotInputs(rundir.At(o.Out).Files()...)
}
