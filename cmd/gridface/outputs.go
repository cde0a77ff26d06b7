package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/train"
)

// inputFlags name, in any command, a file or folder that is read.
var inputFlags = []string{"config", "data", "gallery", "landmarks", "model", "pairs", "people", "probes", "test", "test-landmarks", "test-people"}

// namedInputs lists the command's arguments, and the values of its inputFlags.
func namedInputs(c *cobra.Command, args []string) []string {
	inputs := slices.Clone(args)
	for _, name := range inputFlags {
		if flag := c.Flags().Lookup(name); flag != nil && flag.Changed {
			inputs = append(inputs, flag.Value.String())
		}
	}
	return inputs
}

// claim makes sure that files may be written: none is an input, and none exists without --force.
// If one belongs to a run, the command holds that run's lock until it ends. Empty paths are ignored.
func (a *app) claim(outputs ...string) error {
	if err := a.checkNotInputs(outputs...); err != nil {
		return err
	}
	for _, output := range outputs {
		if err := atomicfile.CheckFree(output, a.force); err != nil {
			return err
		}
		if err := a.lockRunOf(output); err != nil {
			return err
		}
	}
	return nil
}

// claimInPlace is claim for a model that is read, changed and written back. It comes before the reading.
func (a *app) claimInPlace(modelPath string) error { return a.lockRunOf(model.Locate(modelPath)) }

func (a *app) lockRunOf(path string) error {
	lock, err := train.LockRunOf(path)
	if err == nil && lock != nil {
		a.locks = append(a.locks, lock)
	}
	return err
}

// checkNotInputs compares files, not names, so that no link or spelling hides an input.
func (a *app) checkNotInputs(outputs ...string) error {
	existing := atomicfile.Existing(outputs)
	if len(existing) == 0 {
		return nil
	}
	inputs := slices.Clone(a.inputs)
	if a.settings != nil {
		inputs = append(inputs, a.settings.Detector.Path, a.settings.Prior.Faces)
	}
	for _, input := range inputs {
		for _, file := range filesReadFor(input) {
			if output, found := existing.Find(file); found {
				return fmt.Errorf("writing %s would replace the input %s: choose another name", output, file)
			}
		}
	}
	return nil
}

// filesReadFor lists what naming a path can make a command read.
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

// checkedWriter remembers the first failure, so that no print needs a check of its own.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(content []byte) (int, error) {
	written, err := w.Writer.Write(content)
	if w.err == nil {
		w.err = err
	}
	return written, err
}
