package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/face"
	"github.com/gridface/gridface/face/gallery"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/parallel"
)

func (a *app) enrolCommand() *cobra.Command {
	var flags dataFlags
	var modelPath, name string
	command := &cobra.Command{
		Use: "add GALLERY --model MODEL (--name NAME INPUT... | --data PATH)", Short: "Enrol a vector for each photo, folder or video", Args: cobra.MinimumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if hasInputs := len(args) > 1; hasInputs == (flags.root != "") {
				return errors.New("give --name and that person's files, or --data alone")
			}
			r, err := a.openRecognizer(modelPath, flags.faceFlags)
			if err != nil {
				return err
			}
			defer r.Close()
			if flags.root != "" {
				return a.enrolEveryone(c.Context(), r, args[0], flags)
			}
			return a.enrol(c.Context(), r, args[0], name, args[1:])
		},
	}
	flags.addTo(command)
	command.Flags().StringVar(&modelPath, "model", "", "the model that the gallery belongs to")
	command.Flags().StringVar(&name, "name", "", "the person's name")
	command.MarkFlagsOneRequired("name", "data")
	command.MarkFlagsMutuallyExclusive("name", "data")
	return require(command, "model")
}

func (a *app) enrol(ctx context.Context, r *face.Recognizer, path, name string, inputs []string) error {
	subjects, err := mainSubjects(ctx, r, inputs)
	if err != nil {
		return err
	}
	g, err := r.OpenGallery(path)
	if err != nil {
		return err
	}
	added, err := r.EnrolNew(ctx, g, name, subjects...)
	if err := errors.Join(err, g.Close()); err != nil {
		return err
	}
	return a.print(map[string]any{"name": name, "enrolled": subjects, "added": added}, func(w io.Writer) {
		fmt.Fprintf(w, "enrolled %d vectors of %s", added, name)
		if added < len(subjects) {
			fmt.Fprintf(w, "; %d were duplicates", len(subjects)-added)
		}
		fmt.Fprintln(w)
	})
}

// enrolment is what became of a data set.
type enrolment struct {
	People  int               `json:"people"`
	Added   int               `json:"added"`
	Skipped []string          `json:"skipped"` // files, with the cause
	Refused map[string]string `json:"refused"` // people, with the cause
}

// enrolEveryone goes on past a person who is refused, and then fails.
func (a *app) enrolEveryone(ctx context.Context, r *face.Recognizer, path string, f dataFlags) (err error) {
	people, err := data.FindPeople(f.root, f.people, nil)
	if err != nil {
		return err
	}
	if people.ArePacked() {
		return fmt.Errorf("%s is a pack, which has no names to enrol", f.root)
	}
	people = people.Filter(func(p data.Person) bool { return !p.IsUnknown() })
	g, err := r.OpenGallery(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }()
	bar := a.progress().Start("enrolling", 0, len(people))
	result := enrolment{Skipped: []string{}, Refused: map[string]string{}}
	for i := 0; i < len(people) && err == nil; i++ {
		err = result.add(ctx, r, g, people[i])
		bar.Advance(1, people[i].Count())
	}
	bar.Close()
	if err != nil {
		return err
	}
	err = a.print(result, func(w io.Writer) {
		fmt.Fprintf(w, "enrolled %d new vectors of %d people; %d files were skipped\n", result.Added, result.People, len(result.Skipped))
	})
	if err == nil && len(result.Refused) > 0 {
		return fmt.Errorf("%d of the %d people were not enrolled; `gridface audit` shows what to mend", len(result.Refused), len(people))
	}
	return err
}

func (e *enrolment) add(ctx context.Context, r *face.Recognizer, g *gallery.Gallery, person data.Person) error {
	subjects, err := e.usableSubjects(ctx, r, person)
	if err != nil {
		return err
	}
	added, refusal := 0, face.ErrNoFace
	if len(subjects) > 0 {
		added, refusal = r.EnrolNew(ctx, g, person.Name, subjects...)
	}
	switch {
	case refusal == nil:
		e.People++
		e.Added += added
	case len(subjects) == 0 || errors.Is(refusal, face.ErrMixed):
		logrus.Warnf("%s is not enrolled: %v", person.Name, refusal)
		e.Refused[person.Name] = refusal.Error()
	default:
		return refusal
	}
	return nil
}

// usableSubjects has one for each of the person's files and sub-folders that gives a face to judge.
func (e *enrolment) usableSubjects(ctx context.Context, r *face.Recognizer, person data.Person) (usable []face.Subject, err error) {
	loose, sets := person.Sets()
	sets = append(sets, data.Singly(loose)...)
	subjects, failures := make([]face.Subject, len(sets)), make([]error, len(sets))
	err = parallel.For(len(sets), func(i int) error {
		subjects[i], failures[i] = r.EmbedFile(ctx, sets[i].Name)
		if fault.IsFatal(failures[i]) {
			return failures[i]
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	for i, failure := range failures {
		if failure == nil {
			usable = append(usable, subjects[i])
		} else {
			logrus.Warn("skipped ", failure)
			e.Skipped = append(e.Skipped, failure.Error())
		}
	}
	return usable, nil
}
