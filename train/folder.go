package train

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/report"
)

// The files of a run, beside model.FileName.
const (
	MetricsName     = "metrics.jsonl"
	eventsName      = "events.out.tfevents.0.gridface"
	SkippedName     = "skipped.txt"
	validationName  = "validation.txt"
	landmarksName   = "detected.csv"
	checkpointsName = "checkpoints"
)

var resultNames = []string{model.FileName, model.FileName + model.PeopleEnding, MetricsName, eventsName, report.FileName, SkippedName, landmarksName, validationName}

// folder is a run's place on disk, locked against other runs until close.
type folder struct {
	path string
	lock *flock.Flock // nil in a process that only reads
	log  *metricsLog
}

// openFolder locks the folder for the process that writes. The others only read.
func openFolder(path string, writes bool) (*folder, error) {
	if err := os.MkdirAll(path, atomicfile.PrivateFolder); err != nil {
		return nil, err
	}
	f := &folder{path: path}
	if !writes {
		return f, nil
	}
	var err error
	if f.lock, err = lockFolder(path); err != nil {
		return nil, err
	}
	atomicfile.Sweep(path)
	atomicfile.Sweep(filepath.Join(path, checkpointsName))
	// Releases before format 3 named their temporary files after the results.
	return f, f.remove(f.matching("."+model.FileName+"[0-9]*", "."+report.FileName+"[0-9]*", checkpointsName+"/.step-*"))
}

func (f *folder) close() error {
	var err error
	if f.log != nil {
		err = f.log.close()
	}
	if f.lock != nil {
		err = errors.Join(err, f.lock.Unlock())
	}
	return err
}

func (f *folder) modelPath() string { return filepath.Join(f.path, model.FileName) }

func (f *folder) hasModel() bool { return len(f.matching(model.FileName)) > 0 }

// matching lists files by pattern, in order. The folder's own path is not a pattern.
func (f *folder) matching(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(f.path), pattern) // the patterns are constant and valid
		for _, name := range names {
			paths = append(paths, filepath.Join(f.path, name))
		}
	}
	return paths
}

func (f *folder) checkpoints() []string {
	return f.matching(checkpointsName + "/step-" + strings.Repeat("[0-9]", 9) + ".safetensors")
}

// results lists what an earlier run left. Checkpoints come last, so that removal cut short still leaves a run.
func (f *folder) results() []string {
	return slices.Concat(f.matching(resultNames...), f.checkpoints())
}

func (f *folder) remove(paths []string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// latestCheckpoint is nil for a new run.
func (f *folder) latestCheckpoint() (*model.File, error) {
	paths := f.checkpoints()
	if len(paths) == 0 {
		if results := f.results(); len(results) > 0 {
			return nil, fmt.Errorf("%s exists, and has no checkpoint to continue from: choose another --out, or replace it with --force", results[0])
		}
		return nil, nil
	}
	file, err := model.Read(paths[len(paths)-1])
	if err != nil && len(paths) > 1 {
		return nil, fmt.Errorf("%w; move it away to continue from the checkpoint before", err)
	}
	return file, err
}

func (f *folder) addCheckpoint(file *model.File, step, keep int) error {
	if err := file.Write(filepath.Join(f.path, checkpointsName, fmt.Sprintf("step-%09d.safetensors", step))); err != nil {
		return err
	}
	paths := f.checkpoints()
	return f.remove(paths[:max(len(paths)-keep, 0)])
}

// recallLandmarks spares a resumed run the detection, and gives it the very landmarks that it began with.
func (f *folder) recallLandmarks(people data.People) error {
	for _, path := range f.matching(landmarksName) {
		table, err := data.ReadLandmarks(path)
		if err != nil {
			return err
		}
		for _, person := range people {
			table.Attach(person.Photos)
		}
	}
	return nil
}

// listValidation names the held-out people, in the form that --people reads.
func (f *folder) listValidation(split data.Split) error {
	if split.SamePeople || len(split.Validation) == 0 {
		return nil
	}
	return data.WritePeople(filepath.Join(f.path, validationName), split.Validation.Names())
}

func (f *folder) listSkipped(unreadable []error) error {
	if len(unreadable) == 0 {
		return nil
	}
	return atomicfile.WriteBytes(filepath.Join(f.path, SkippedName), []byte(errors.Join(unreadable...).Error()+"\n"))
}

// skippedBefore maps each path in the run's list of skipped files to its cause.
func (f *folder) skippedBefore() map[string]string {
	causes := map[string]string{}
	content, _ := os.ReadFile(filepath.Join(f.path, SkippedName)) // most runs have none
	for line := range strings.Lines(string(content)) {
		path, cause, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		causes[path] = cause
	}
	return causes
}
