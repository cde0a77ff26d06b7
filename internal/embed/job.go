package embed

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/atomicfile"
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
	PassedOver int      `json:"passed_over"` // files that are no images or videos
}

// Files lists what the job writes. The second is empty unless an array's rows need a list of their names.
func (j Job) Files() (vectors, names string) {
	if j.Output.isArray && !slices.Equal(j.rowNames(), j.Inputs.paths) {
		names = j.Output.path + ".paths.txt"
	}
	return j.Output.path, names
}

func (j Job) rowNames() []string {
	names := make([]string, len(j.Inputs.sets))
	for i, set := range j.Inputs.sets {
		names[i] = strings.ReplaceAll(set.Name, "\n", `\n`)
	}
	return names
}

// Run skips the files that give no face. If they are more than the share allowed, it fails and writes nothing.
// Of several processes, only the leader writes.
func (j Job) Run(ctx context.Context) (*Result, error) {
	sets := j.Inputs.sets
	hasSinglePhoto := !j.Inputs.asSets && slices.ContainsFunc(sets, func(s data.Set) bool { return len(s.Photos) == 1 })
	if hasSinglePhoto && j.Model.Aggregator.Traits().MinFrames > 1 {
		return nil, fmt.Errorf("%s has the paper's aggregator, which cannot take single photos: give it videos, or folders of frames with --sets", j.ModelPath)
	}
	result := &Result{Size: j.Model.Size(), Skipped: []string{}, PassedOver: j.Inputs.passedOver}
	result.File, result.Names = j.Files()
	if !j.Group.Leads() {
		return result, j.Embed(ctx, sets, false, func(Embedding) error { return nil })
	}
	var skipped []error
	err := atomicfile.Write(result.File, func(w io.Writer) (err error) {
		result.Vectors, skipped, err = j.writeVectors(ctx, w)
		return err
	})
	if err != nil {
		return nil, err
	}
	fault.WarnSkipped(skipped)
	for _, failure := range skipped {
		result.Skipped = append(result.Skipped, failure.Error())
	}
	if j.Output.isArray && result.Vectors < len(sets) {
		logrus.Warnf("%d rows are NaN, so that the others keep their places", len(sets)-result.Vectors)
	}
	if result.Names == "" {
		return result, nil
	}
	return result, atomicfile.WriteBytes(result.Names, []byte(strings.Join(j.rowNames(), "\n")+"\n"))
}

func (j Job) writeVectors(ctx context.Context, w io.Writer) (vectors int, skipped []error, err error) {
	write, err := j.Output.begin(w, len(j.Inputs.sets), j.Model.Size())
	if err != nil {
		return 0, nil, err
	}
	skipped = slices.Clone(j.Inputs.skipped)
	files := len(skipped)
	err = j.Embed(ctx, j.Inputs.sets, j.Output.withWeights, func(e Embedding) error {
		files += len(e.Set.Photos)
		skipped = append(skipped, e.Skipped...)
		if e.Err == nil {
			vectors++
		} else if len(e.Skipped) < len(e.Set.Photos) {
			return fmt.Errorf("%s: %w", e.Set.Name, e.Err)
		}
		return write(e)
	})
	if err != nil {
		return 0, nil, err
	}
	return vectors, skipped, fault.CheckUnreadable(skipped, files, j.MaxUnreadable)
}
