package train

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
)

func (r *run) survey(ctx context.Context, loader *data.Loader, people data.People) (*data.Survey, error) {
	total := people.Count()
	bar := r.Progress.Start("reading", 0, total)
	survey, err := loader.Survey(ctx, people, func() { bar.Advance(1, 1) })
	bar.Close()
	if err == nil {
		err = data.CheckUnreadable(survey.Unreadable, total, r.Settings.Data.MaxUnreadable)
	}
	if err != nil {
		return nil, err
	}
	for _, failure := range survey.Unreadable {
		logrus.Warn("skipped ", failure)
	}
	r.unreadable = append(r.unreadable, survey.Unreadable...)
	return survey, nil
}

func (r *run) readData(ctx context.Context, checkpoint *model.File) error {
	c := r.Settings
	if checkpoint != nil {
		if err := r.folder.recallLandmarks(r.People); err != nil {
			return err
		}
	}
	r.unreadable = slices.Clone(r.Skipped)
	if !r.state.ByContent {
		r.readAsItBegan()
	}
	survey, err := r.survey(ctx, r.Loader, r.People)
	if err != nil {
		return err
	}
	r.state.Data, r.detected = survey.Checksums, data.Detected(r.People, survey.People)
	if err := r.holdOut(survey.People, checkpoint); err != nil {
		return err
	}
	if err := r.Loader.CheckPeopleDiffer(survey.People); err != nil {
		return err
	}
	if !c.UsesPrior() || c.Prior.Faces == "" {
		return nil
	}
	found, err := data.FindInputs([]string{c.Prior.Faces}, true, nil)
	if err != nil {
		return fmt.Errorf("prior.faces: %w", err)
	}
	r.canonicalLoader = data.NewLoader(c.Input, data.Alignment{AsTheyAre: true}, data.CacheBytes(c.Data.CacheMB)/4)
	if survey, err = r.survey(ctx, r.canonicalLoader, data.People{{Photos: found[0].Photos}}); err != nil {
		return fmt.Errorf("prior.faces: %w", err)
	}
	r.canonical, r.state.Data["(prior.faces)"] = survey.People.Photos(), survey.Checksums[""]
	return nil
}

// readAsItBegan gives a run from before format 3 the faces that it began with: it took every crop-sized image for a crop,
// and skipped some files that can now be read.
func (r *run) readAsItBegan() {
	r.Loader.TakeAllFoldersAsMarked()
	causes := r.folder.skippedBefore()
	r.People = slices.Clone(r.People)
	for i, person := range r.People {
		r.People[i].Photos = slices.DeleteFunc(slices.Clone(person.Photos), func(photo data.Photo) bool {
			cause, wasSkipped := causes[photo.Path]
			if wasSkipped {
				r.unreadable = append(r.unreadable, data.Unreadable{Path: photo.Path, Cause: errors.New(cause)})
			}
			return wasSkipped
		})
	}
	r.People = r.People.Filter(func(p data.Person) bool { return len(p.Photos) > 0 })
}

// skipped lists the unreadable files, and the broken records that this process has met.
func (r *run) skipped() []error {
	all := slices.Clone(r.unreadable)
	for _, text := range slices.Sorted(maps.Keys(r.brokenRecords)) {
		all = append(all, r.brokenRecords[text])
	}
	return all
}
