// Package outputs keeps a job from writing over its inputs, over the user's files, or into a run that is going on.
package outputs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/train/rundir"
)

// Guard serves one job, and needs Close.
type Guard struct {
	Force  bool // an existing file may be replaced, unless it is an input
	inputs []string
	locks  []io.Closer
}

// Reads adds files or folders that the job reads. Empty paths are ignored.
func (g *Guard) Reads(paths ...string) { g.inputs = append(g.inputs, paths...) }

// ReadsFilesOf adds the inputs that settings name.
func (g *Guard) ReadsFilesOf(settings *config.Settings) {
	g.Reads(settings.Detector.Path, settings.Prior.Faces)
}

// Claim makes sure that files may be written: none is an input, and none exists without Force.
// If one belongs to a run, the guard holds that run's lock. Empty paths are ignored.
func (g *Guard) Claim(outputs ...string) error {
	if err := g.CheckNotInputs(outputs...); err != nil {
		return err
	}
	for _, output := range outputs {
		if err := atomicfile.CheckFree(output, g.Force); err != nil {
			return err
		}
		if err := g.lockRunOf(output); err != nil {
			return err
		}
	}
	return nil
}

// ClaimInPlace is Claim for a model that is read, changed and written back. It comes before the reading.
func (g *Guard) ClaimInPlace(modelPath string) error { return g.lockRunOf(model.Locate(modelPath)) }

func (g *Guard) lockRunOf(path string) error {
	lock, err := rundir.LockRunOf(path)
	if err == nil && lock != nil {
		g.locks = append(g.locks, lock)
	}
	return err
}

// Close gives the locks back.
func (g *Guard) Close() {
	for _, lock := range g.locks {
		_ = lock.Close() // it ends with the process anyway
	}
}

// CheckNotInputs compares files, not names, so that no link or spelling hides an input.
func (g *Guard) CheckNotInputs(outputs ...string) error {
	existing := atomicfile.Existing(outputs)
	if len(existing) == 0 {
		return nil
	}
	for _, input := range g.inputs {
		for _, file := range filesReadFor(input) {
			if output, found := existing.Find(file); found {
				return fmt.Errorf("writing %s would replace the input %s: choose another name", output, file)
			}
		}
	}
	return nil
}

// filesReadFor lists what naming a path can make a job read.
func filesReadFor(input string) []string {
	info, err := os.Stat(input)
	if err != nil {
		return nil
	}
	if stem, isPack := strings.CutSuffix(input, ".rec"); isPack && !info.IsDir() {
		return []string{input, stem + ".idx"}
	}
	files := []string{model.Locate(input), model.Locate(input) + model.PeopleEnding}
	if !info.IsDir() {
		return files
	}
	files = append(files, filepath.Join(input, "train.rec"), filepath.Join(input, "train.idx"))
	return append(files, data.PathsIn(input)...)
}
