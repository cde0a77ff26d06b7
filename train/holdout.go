package train

import (
	"cmp"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/model"
)

// holdOut splits the people so that the model has never been trained on those who validate it.
// A continued run keeps the split that it began with, so its checkpoint, which may be nil, says whom the base model knew.
func (t *trainer) holdOut(people data.People, checkpoint *model.File) (err error) {
	if checkpoint == nil && t.job.Base != nil {
		t.state.Known = model.NameSet{}.With(t.job.Base.TrainedOn.Among(people.Names()))
	}
	isKnown := t.state.Known.Lookup()
	if t.data.split, err = sample.HoldOut(people, t.job.Settings.Validation, keepsClassifier(t.job.Settings, people), isKnown); err != nil {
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
