package train

import (
	"cmp"
	"fmt"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/model"
)

// holdOut splits the people so that the model has never been trained on those who validate it.
// A continued run keeps the split that it began with, so its checkpoint, which may be nil, says whom the base model knew.
func (t *trainer) holdOut(people, given data.People, checkpoint *model.File) (err error) {
	if checkpoint == nil && t.job.Base != nil {
		t.state.Known = model.NameSet{}.With(t.job.Base.TrainedOn.Among(people.Names()))
	}
	if t.data.split, err = t.split(people, given); err != nil {
		return err
	}
	if !t.data.split.SamePeople {
		t.leaveOutOfValidation(t.trainedOn(checkpoint))
	}
	if t.data.split.Validation.ArePacked() {
		var broken []error
		t.data.split.Validation, broken = t.data.loader.Pairable(t.data.split.Validation)
		for _, failure := range broken {
			t.data.skipped.addRecord(failure)
		}
	}
	if len(t.data.split.Validation) < 2 {
		t.data.split.Validation = nil
	}
	if known := t.state.Known.Count(people.Names()); known > 0 && t.data.split.Validation == nil && t.job.Settings.Validation.Share > 0 {
		logrus.Warnf("%s was trained on %d of these %d people, and too few others are left to validate on. "+
			"If only their names are the same, fine-tune a copy of the model file alone", t.job.Base.Path, known, len(people))
	}
	return nil
}

func (t *trainer) split(people, given data.People) (sample.Split, error) {
	if given != nil {
		return sample.Split{Train: people, Validation: given}, nil
	}
	split, err := sample.HoldOut(people, t.job.Settings.Validation, keepsClassifier(t.job.Settings, people), t.state.Known.Lookup())
	if err != nil && t.job.Teacher != nil { // a student needs no labels
		return sample.Split{Train: people}, nil //nolint:nilerr
	}
	return split, err
}

// usableForValidation keeps those of the people given to judge by whom the model never learns from. It is nil if none were given.
func (t *trainer) usableForValidation() (data.People, error) {
	if t.job.Validation == nil {
		return nil, nil
	}
	var earlier model.NameSet
	if t.job.Base != nil {
		earlier = t.job.Base.TrainedOn
	}
	isKnown, c := earlier.With(t.job.People.Names()).Lookup(), t.job.Settings.Validation
	unseen := t.job.Validation.Filter(func(p data.Person) bool { return !isKnown(p.Name) && !p.IsUnknown() })
	usable := sample.Evenly(unseen.Filter(func(p data.Person) bool { return p.Count() >= 2 }), c.MaxPeople)
	if len(usable) < 2 {
		return nil, fmt.Errorf("--validate needs 2 people with 2 photos each who are not trained on, and has %d of %d", len(usable), len(t.job.Validation))
	}
	if known := len(t.job.Validation) - len(unseen); known > 0 {
		logrus.Warnf("%d of the people in --validate are left out, as they are trained on or unknown", known)
	}
	for i, person := range usable {
		usable[i] = person.Evenly(c.MaxPhotos)
	}
	return usable, nil
}

// trainedOn is everyone whom the model has learned from, or will in this run.
func (t *trainer) trainedOn(checkpoint *model.File) model.NameSet {
	var earlier model.NameSet
	if from := cmp.Or(checkpoint, t.job.Base); from != nil {
		earlier = from.TrainedOn
	}
	return earlier.With(t.data.split.Train.Names())
}

// leaveOutOfValidation drops held-out people who are trained on all the same: under another spelling of their name,
// or by the base model of a run from before format 3, which held people out without asking.
func (t *trainer) leaveOutOfValidation(trainedOn model.NameSet) {
	isKnown := trainedOn.Lookup()
	unseen := t.data.split.Validation.Filter(func(p data.Person) bool { return !isKnown(p.Name) })
	t.state.LeftOut = len(t.data.split.Validation) - len(unseen)
	t.data.split.Validation = unseen
}
