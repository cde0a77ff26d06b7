// Package audit finds the faults of a labelled data set: wrong labels, duplicates, one person under two names, and poor faces.
// It changes nothing.
package audit

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/tensor"
)

// Kind is a kind of finding.
type Kind string

// The kinds.
const (
	WrongLabel Kind = "wrong-label"
	Duplicate  Kind = "duplicate"
	SamePerson Kind = "same-person"
	Poor       Kind = "poor"
)

// Kinds lists them in the order of the findings.
var Kinds = []Kind{WrongLabel, SamePerson, Duplicate, Poor}

// Finding is one fault.
type Finding struct {
	Kind Kind
	// Path is a file's, or for SamePerson a person's name.
	Path string
	// Other is the likely person, if there is one; the second name; the earlier copy; or why a face is poor.
	Other string
	// Score is the cosine with Other, or for want of a likely person with the labelled one. A poor face has none.
	Score float64
	// Shown are the photo in question, and then those to compare it with.
	Shown []data.Photo
}

func isFrame(photo data.Photo) bool { return embed.SourceOf(photo) != photo.Path }

// fileOf names a photo, or a frame's video.
func fileOf(photo data.Photo) string {
	if isFrame(photo) {
		return embed.SourceOf(photo)
	}
	return photo.String()
}

// face is a photo or a video's frame, with its unit vector.
type face struct {
	photo  data.Photo
	person int
	vector []float32
}

// auditor holds a data set's faces.
type auditor struct {
	judge  *embed.Judge
	device tensor.Device
	people data.People
	faces  []face
}

// Run lists the findings by kind, the surest first.
func Run(ctx context.Context, judge *embed.Judge, people data.People, display progress.Display) ([]Finding, error) {
	if judge.Model.Aggregator.Traits().MinFrames > 1 {
		return nil, errors.New("the paper's aggregator cannot take single photos: audit with another model")
	}
	a := auditor{judge: judge, device: judge.Model.Device, people: people.Listed()}
	poor, err := a.embed(ctx, display)
	if err != nil {
		return nil, err
	}
	if len(poor) > len(a.faces) {
		return nil, fmt.Errorf("%d of the %d photos give no face to judge; first, %s: %s", len(poor), people.Count(), poor[0].Path, poor[0].Other)
	}
	labels, err := a.checkLabels(ctx)
	if err != nil {
		return nil, err
	}
	duplicates, err := a.findDuplicates(ctx)
	return slices.Concat(labels, duplicates, poor), err
}

func (a *auditor) embed(ctx context.Context, display progress.Display) (poor []Finding, err error) {
	photos := a.people.Photos()
	if err := a.judge.Loader.Inspect(photos); err != nil {
		return nil, err
	}
	owners := a.people.Labels()
	bar := display.Start("embedding", 0, len(photos))
	defer bar.Close()
	next := 0
	err = a.judge.Embed(ctx, data.Singly(photos), false, func(e embed.Embedding) error {
		photo := photos[next]
		switch {
		case len(e.Skipped) == 0 && e.Err == nil:
			a.faces = append(a.faces, face{photo, owners[next], e.Vector})
		case !isFrame(photo): // any video has some poor frames
			poor = append(poor, PoorFile(photo.String(), append(e.Skipped, e.Err)[0]))
			poor[len(poor)-1].Shown = []data.Photo{photo}
		}
		next++
		bar.Advance(1, 1)
		return nil
	})
	return poor, err
}

// PoorFile is the finding for a file that gives no face to judge.
func PoorFile(path string, cause error) Finding {
	if unreadable, namesPath := errors.AsType[fault.Unreadable](cause); namesPath {
		path, cause = unreadable.Path, unreadable.Cause
	}
	return Finding{Kind: Poor, Path: path, Other: cause.Error()}
}

// WriteCSV writes the columns kind, path, other and score.
func WriteCSV(w io.Writer, findings []Finding) error {
	rows := [][]string{{"kind", "path", "other", "score"}}
	for _, f := range findings {
		score := fmt.Sprintf("%.4f", f.Score)
		if f.Kind == Poor {
			score = ""
		}
		rows = append(rows, []string{string(f.Kind), embed.AsText(f.Path), embed.AsText(f.Other), score})
	}
	return csv.NewWriter(w).WriteAll(rows)
}
