// Package album sorts the faces of unlabelled photos and videos into people.
package album

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/data/track"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/progress"
)

// Face is a face of a photo, or a person of a video.
type Face struct {
	Path   string
	Person int    // from 1, by how many faces they have; 0 for a face that is too poor
	Cause  string // of that
	embed.Place

	evidence embed.Evidence
	shown    []data.Photo // to cut it out again
}

// Album is what some files show.
type Album struct {
	Faces    []Face // in the order of the files
	People   int
	Faceless int
	Skipped  []error
}

// Sort finds every face of the files, and says whose it is.
func Sort(ctx context.Context, judge *embed.Judge, files []data.Set, maxUnreadable float64, display progress.Display) (*Album, error) {
	if !judge.CanCompareFrames() {
		return nil, errors.New("sorting needs a model with a threshold for single photos: run `gridface calibrate`, or take a published model")
	}
	a := &Album{}
	if err := a.find(ctx, judge, files, display); err != nil {
		return nil, err
	}
	if err := fault.CheckUnreadable(a.Skipped, len(files), maxUnreadable); err != nil {
		return nil, err
	}
	people, err := link(ctx, judge.Model, a.Faces)
	for i, person := range people {
		for _, member := range person.members {
			a.Faces[member].Person = i + 1
		}
	}
	a.People = len(people)
	return a, err
}

func (a *Album) find(ctx context.Context, judge *embed.Judge, files []data.Set, display progress.Display) error {
	bar := display.Start("embedding", 0, len(files))
	defer bar.Close()
	byFile, failures := make([][]Face, len(files)), make([]error, len(files))
	err := parallel.For(len(files), func(i int) error {
		subjects, err := judge.InFiles(ctx, files[i], true)
		if fault.IsFatal(err) {
			return err
		}
		failures[i] = err
		for _, subject := range subjects {
			byFile[i] = append(byFile[i], faceOf(files[i].Photos[0], subject))
		}
		bar.Advance(1, len(subjects))
		return ctx.Err()
	})
	for i, failure := range failures {
		switch {
		case failure != nil:
			a.Skipped = append(a.Skipped, fault.Unreadable{Path: files[i].Name, Cause: failure})
		case byFile[i] == nil:
			a.Faceless++
		default:
			a.Faces = append(a.Faces, byFile[i]...)
		}
	}
	return err
}

// faceOf keeps no pixels of a photo, and few of a video.
func faceOf(file data.Photo, subject embed.Subject) Face {
	const mostFrames = 8
	face := Face{Path: file.Path, Box: subject.Box, Times: subject.Times}
	if subject.Err != nil {
		face.Cause = subject.Err.Error()
		return face
	}
	face.evidence = subject.Evidence()
	for _, position := range sample.Evenly(subject.Used, mostFrames) {
		photo := subject.Set.Photos[position]
		if cut := photo.Face; cut != nil {
			photo = file
			if cut.Detected != nil {
				photo.Landmarks = &cut.Detected.Landmarks
			}
		}
		face.shown = append(face.shown, photo)
	}
	return face
}

func nameOf(person int) string {
	if person == 0 {
		return ""
	}
	return fmt.Sprint("person-", person)
}

// SpellTimes gives a cell for a table.
func SpellTimes(times []track.Span) string {
	var parts []string
	for _, span := range times {
		parts = append(parts, fmt.Sprintf("%.1f to %.1f", span[0], span[1]))
	}
	return strings.Join(parts, "; ")
}

// WriteCSV writes a row for each face.
func (a *Album) WriteCSV(w io.Writer) error {
	rows := [][]string{{"path", "person", "x", "y", "width", "height", "times", "cause"}}
	for _, face := range a.Faces {
		rows = append(rows, slices.Concat([]string{embed.AsText(face.Path), nameOf(face.Person)}, face.Box.Cells(), []string{SpellTimes(face.Times), face.Cause}))
	}
	return csv.NewWriter(w).WriteAll(rows)
}
