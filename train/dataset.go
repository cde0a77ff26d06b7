package train

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/model"
)

// dataset is a run's photos, once they have been read.
type dataset struct {
	loader   *load.Loader
	split    sample.Split
	detected []data.Photo // those whose landmarks were found in this process
	skipped  skipList

	canonical       []data.Photo // from prior.faces
	canonicalLoader *load.Loader
}

func (d *dataset) validates() bool { return len(d.split.Validation) > 0 }

// scoreName keeps apart the two things that can be held out. Other photos of the training people can pick
// the best weights, but say nothing about new people, so their score is never given as a validation.
func (d *dataset) scoreName() string {
	if d.split.SamePeople {
		return "held-out photos"
	}
	return "validation"
}

// peopleFor lists those whom a stage can learn from. Their positions are the labels.
func (d *dataset) peopleFor(st stage) data.People {
	return d.split.Train.Filter(func(p data.Person) bool {
		if p.IsUnknown() {
			return !st.recognises || st.classifiesStrangers() || st.needsTeacher()
		}
		return p.Count() >= 2 || !st.needsPairs()
	})
}

// readData reads every photo once, and holds some out. The checkpoint is nil for a new run.
func (t *trainer) readData(ctx context.Context, checkpoint *model.File) error {
	t.data = &dataset{loader: t.job.Loader, skipped: skipList{files: slices.Clone(t.job.Skipped), records: map[string]error{}}}
	people := t.job.People
	given, err := t.usableForValidation()
	if err != nil {
		return err
	}
	if checkpoint != nil {
		if err := t.dir.RecallLandmarks(slices.Concat(people, given)); err != nil {
			return err
		}
	}
	if !t.state.ByContent {
		people = t.asTheRunBegan(people)
	}
	survey, err := t.survey(ctx, t.data.loader, people)
	if err != nil {
		return err
	}
	t.state.Data = survey.Checksums
	t.data.detected = load.Detected(people, survey.People)
	if given != nil {
		if given, err = t.readValidation(ctx, given); err != nil {
			return err
		}
	}
	if err := t.holdOut(survey.People, given, checkpoint); err != nil {
		return err
	}
	if err := t.data.loader.CheckPeopleDiffer(survey.People); err != nil {
		return err
	}
	if err := t.readCanonicalFaces(ctx); err != nil {
		return fmt.Errorf("prior.faces: %w", err)
	}
	return nil
}

// readValidation surveys the people who were given to judge by.
func (t *trainer) readValidation(ctx context.Context, people data.People) (data.People, error) {
	survey, err := t.survey(ctx, t.data.loader, people)
	if err != nil {
		return nil, fmt.Errorf("--validate: %w", err)
	}
	for name, checksum := range survey.Checksums {
		t.state.Data["(--validate) "+name] = checksum
	}
	t.data.detected = append(t.data.detected, load.Detected(people, survey.People)...)
	return survey.People, nil
}

func (t *trainer) readCanonicalFaces(ctx context.Context) error {
	c := t.job.Settings
	if !c.UsesPrior() || c.Prior.Faces == "" {
		return nil
	}
	found, err := data.FindInputs([]string{c.Prior.Faces}, true, nil)
	if err != nil {
		return err
	}
	t.data.canonicalLoader = load.New(c.Input, load.Alignment{AsTheyAre: true}, load.CacheBytes(c.Data.CacheMB)/4)
	survey, err := t.survey(ctx, t.data.canonicalLoader, data.People{{Photos: found[0].Photos}})
	if err != nil {
		return err
	}
	t.data.canonical = survey.People.Photos()
	t.state.Data["(prior.faces)"] = survey.Checksums[""]
	return nil
}

func (t *trainer) survey(ctx context.Context, loader *load.Loader, people data.People) (*load.Survey, error) {
	total := people.Count()
	bar := t.job.Progress.Start("reading", 0, total)
	survey, err := loader.Survey(ctx, people, func() { bar.Advance(1, 1) })
	bar.Close()
	if err != nil {
		return nil, err
	}
	if err := fault.CheckUnreadable(survey.Unreadable, total, t.job.Settings.Data.MaxUnreadable); err != nil {
		return nil, err
	}
	fault.WarnSkipped(survey.Unreadable)
	t.data.skipped.files = append(t.data.skipped.files, survey.Unreadable...)
	return survey, nil
}

// asTheRunBegan gives a run from before format 3 the faces that it began with: it took every crop-sized image for a crop,
// and skipped some files that can now be read.
func (t *trainer) asTheRunBegan(people data.People) data.People {
	t.data.loader.TakeAllFoldersAsMarked()
	causes := t.dir.Skipped()
	people = slices.Clone(people)
	for i, person := range people {
		people[i].Photos = slices.DeleteFunc(slices.Clone(person.Photos), func(photo data.Photo) bool {
			cause, wasSkipped := causes[photo.Path]
			if wasSkipped {
				t.data.skipped.files = append(t.data.skipped.files, fault.Unreadable{Path: photo.Path, Cause: errors.New(cause)})
			}
			return wasSkipped
		})
	}
	return people.Filter(func(p data.Person) bool { return p.Count() > 0 })
}
