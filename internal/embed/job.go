package embed

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/internal/fault"
)

// Job writes a vector for each set of some inputs into a file.
type Job struct {
	Pipeline
	ModelPath     string // for messages
	Inputs        *Inputs
	Output        Output
	MaxUnreadable float64
}

// Result says what a Job wrote.
type Result struct {
	File       string   `json:"file"`
	Names      string   `json:"names,omitempty"`
	Vectors    int      `json:"vectors"`
	Size       int      `json:"embedding_size"`
	Skipped    []string `json:"skipped"`
	Faceless   int      `json:"without_faces,omitempty"` // files, where all faces were wanted
	PassedOver int      `json:"passed_over"`             // files that are no images or videos
}

// Files lists what the job writes. The second is empty unless an array's rows need a list of their names.
func (j Job) Files() (vectors, names string) {
	isNamed := func(file data.Set, path string) bool { return file.Name == path }
	if j.Output.isArray && (!j.Inputs.areSets() || !slices.EqualFunc(j.Inputs.files, j.Inputs.paths, isNamed)) {
		names = j.Output.path + ".paths.txt"
	}
	return j.Output.path, names
}

// tally is what a job has met so far.
type tally struct {
	rows              []string // their names
	vectors, faceless int
	files             int
	skipped           []error
}

// Run skips the files that give no face. If they are more than the share allowed, it fails and writes nothing.
// Of several processes, only the leader writes.
func (j Job) Run(ctx context.Context) (*Result, error) {
	hasSinglePhoto := j.Inputs.unit != Folders && slices.ContainsFunc(j.Inputs.files, func(s data.Set) bool { return !s.Photos[0].IsVideo() })
	if hasSinglePhoto && j.Model.Aggregator.Traits().MinFrames > 1 {
		return nil, fmt.Errorf("%s has the paper's aggregator, which cannot take single photos: give it videos, or folders of frames with --sets", j.ModelPath)
	}
	result := &Result{Size: j.Model.Size(), Skipped: []string{}, PassedOver: j.Inputs.passedOver}
	result.File, result.Names = j.Files()
	var t tally
	if !j.Group.Leads() {
		return result, j.embedAll(ctx, &t, func(Embedding, Place) error { return nil })
	}
	err := j.Output.write(j.Model.Size(), func(write rowWriter) error {
		if err := j.embedAll(ctx, &t, write); err != nil {
			return err
		}
		return fault.CheckUnreadable(t.skipped, t.files+t.faceless, j.MaxUnreadable)
	})
	if err != nil {
		return nil, err
	}
	result.Vectors, result.Faceless = t.vectors, t.faceless
	fault.WarnSkipped(t.skipped)
	for _, failure := range t.skipped {
		result.Skipped = append(result.Skipped, failure.Error())
	}
	if j.Output.isArray && t.vectors < len(t.rows) {
		logrus.Warnf("%d rows are NaN, so that the others keep their places", len(t.rows)-t.vectors)
	}
	if result.Names == "" {
		return result, nil
	}
	return result, atomicfile.WriteBytes(result.Names, []byte(strings.Join(t.rows, "")))
}

// embedAll opens a few files for each core at a time, so that memory does not grow with their number.
func (j Job) embedAll(ctx context.Context, t *tally, write rowWriter) error {
	const atOnce = 256
	files := j.Inputs.files
	if j.Inputs.areSets() {
		return j.embedFiles(ctx, files, t, write)
	}
	bar := j.Progress.Start("embedding", 0, len(files))
	defer bar.Close()
	j.Progress = nil
	size := atOnce
	if j.Group == nil { // processes must agree, and their cores may differ
		size = min(16*runtime.GOMAXPROCS(0), atOnce)
	}
	for some := range slices.Chunk(files, size) {
		before := t.files
		if err := j.embedFiles(ctx, some, t, write); err != nil {
			return err
		}
		bar.Advance(len(some), t.files-before)
	}
	return nil
}

func (j Job) embedFiles(ctx context.Context, files []data.Set, t *tally, write rowWriter) error {
	found, err := j.Inputs.open(ctx, files)
	if err != nil {
		return err
	}
	if err := j.checkAgreement(found.sets); err != nil {
		return err
	}
	t.skipped = append(t.skipped, found.skipped...)
	t.files += len(found.skipped)
	t.faceless += found.faceless
	places := found.places
	return j.Embed(ctx, found.sets, j.Output.withWeights, func(e Embedding) error {
		t.rows = append(t.rows, strings.ReplaceAll(e.Set.Name, "\n", `\n`)+"\n")
		t.files += len(e.Set.Photos)
		t.skipped = append(t.skipped, e.Skipped...)
		if e.Err == nil {
			t.vectors++
		} else if len(e.Skipped) < len(e.Set.Photos) {
			return fmt.Errorf("%s: %w", e.Set.Name, e.Err)
		}
		place := places[0]
		places = places[1:]
		return write(e, place)
	})
}

// checkAgreement stops processes that have found different faces, whose parts would be put together wrongly.
func (j Job) checkAgreement(sets []data.Set) error {
	lengths := make([]int, len(sets))
	for i, set := range sets {
		lengths[i] = len(set.Photos)
	}
	all, err := cluster.AllGather(j.Group, fmt.Sprint(lengths))
	if err == nil && len(slices.Compact(all)) > 1 {
		return errors.New("the processes find different faces in these files: give each its own files, without --devices")
	}
	return err
}
