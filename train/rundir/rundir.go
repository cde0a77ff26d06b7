// Package rundir keeps the files of a training run.
package rundir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/report"
	"github.com/gridface/gridface/model"
)

// The files of a run, beside model.FileName and report.FileName.
const (
	MetricsName     = "metrics.jsonl"
	SkippedName     = "skipped.txt"
	CheckpointsName = "checkpoints"
	eventsName      = "events.out.tfevents.0.gridface"
	ValidationName  = "validation.txt"
	landmarksName   = "detected.csv"
)

var resultNames = []string{model.FileName, model.FileName + model.PeopleEnding, MetricsName, eventsName, report.FileName, SkippedName, landmarksName, ValidationName}

// Dir is a run's folder. Of a job's processes only one holds the lock, and in the others all writing does nothing.
type Dir struct {
	path string
	lock *flock.Flock // nil in a process that only reads
	log  *metricsLog
}

// At is a folder to read.
func At(path string) *Dir { return &Dir{path: path} }

// Open makes the folder, and with writes locks it against other runs until Close.
func Open(path string, writes bool) (*Dir, error) {
	if err := os.MkdirAll(path, atomicfile.PrivateFolder); err != nil {
		return nil, err
	}
	if !writes {
		return At(path), nil
	}
	lock, err := lockFolder(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{path: path, lock: lock}
	atomicfile.Sweep(path)
	atomicfile.Sweep(d.join(CheckpointsName))
	// Releases before format 3 named their temporary files after the results.
	return d, d.remove(d.matching("."+model.FileName+"[0-9]*", "."+report.FileName+"[0-9]*", CheckpointsName+"/.step-*"))
}

// Close gives the lock back.
func (d *Dir) Close() error {
	if !d.Writes() {
		return nil
	}
	return errors.Join(d.log.close(), d.lock.Unlock())
}

// Writes reports whether this process holds the lock.
func (d *Dir) Writes() bool { return d.lock != nil }

func (d *Dir) join(name string) string { return filepath.Join(d.path, name) }

// ModelPath is where the best model is.
func (d *Dir) ModelPath() string { return d.join(model.FileName) }

// ReportPath is where the finished run's page is.
func (d *Dir) ReportPath() string { return d.join(report.FileName) }

// HasModel reports whether ModelPath exists.
func (d *Dir) HasModel() bool { return len(d.matching(model.FileName)) > 0 }

// WriteModel replaces the model.
func (d *Dir) WriteModel(file *model.File) error {
	if !d.Writes() {
		return nil
	}
	if len(file.TrainedOn) == 0 {
		return file.WriteWithoutPeople(d.ModelPath())
	}
	return file.Write(d.ModelPath())
}

// matching lists files by pattern, in order. The folder's own path is not a pattern.
func (d *Dir) matching(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(d.path), pattern) // the patterns are constant and valid
		for _, name := range names {
			paths = append(paths, d.join(name))
		}
	}
	return paths
}

// Checkpoints lists them from the oldest to the latest.
func (d *Dir) Checkpoints() []string {
	return d.matching(CheckpointsName + "/step-" + strings.Repeat("[0-9]", 9) + ".safetensors")
}

// Files lists what an earlier run left. Checkpoints come last, so that a removal cut short still leaves a run.
func (d *Dir) Files() []string { return slices.Concat(d.matching(resultNames...), d.Checkpoints()) }

// Clear removes Files, and nothing else.
func (d *Dir) Clear() error { return d.remove(d.Files()) }

// RemoveReport removes the page of an earlier, shorter run.
func (d *Dir) RemoveReport() error { return d.remove(d.matching(report.FileName)) }

func (d *Dir) remove(paths []string) error {
	if !d.Writes() {
		return nil
	}
	for _, path := range paths {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// LatestCheckpoint is nil for a new run.
func (d *Dir) LatestCheckpoint() (*model.File, error) {
	paths := d.Checkpoints()
	if len(paths) == 0 {
		if files := d.Files(); len(files) > 0 {
			return nil, fmt.Errorf("%s exists, and has no checkpoint to continue from: choose another --out, or replace it with --force", files[0])
		}
		return nil, nil
	}
	file, err := model.Read(paths[len(paths)-1])
	if err != nil && len(paths) > 1 {
		return nil, fmt.Errorf("%w; move it away to continue from the checkpoint before", err)
	}
	return file, err
}

// AddCheckpoint writes one, and then removes all but the latest keep.
func (d *Dir) AddCheckpoint(file *model.File, step, keep int) error {
	if !d.Writes() {
		return nil
	}
	if err := file.Write(d.join(fmt.Sprintf("%s/step-%09d.safetensors", CheckpointsName, step))); err != nil {
		return err
	}
	paths := d.Checkpoints()
	return d.remove(paths[:max(len(paths)-keep, 0)])
}
