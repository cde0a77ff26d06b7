package train

import (
	"cmp"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
)

// holdOut splits the people so that the model has never been trained on those who validate it.
// A continued run keeps the split that it began with, so its checkpoint, which may be nil, says whom the base model knew.
func (r *run) holdOut(people data.People, checkpoint *model.File) (err error) {
	if checkpoint == nil && r.Base != nil {
		r.state.Known = model.NameSet{}.With(r.Base.TrainedOn.Among(people.Names()))
	}
	isKnown := r.state.Known.Lookup()
	if r.split, err = data.HoldOut(people, r.Settings.Validation, r.keepsClassifier(people), isKnown); err != nil {
		return err
	}
	if !r.split.SamePeople {
		r.leaveOutOfValidation(r.trainedOn(checkpoint))
	}
	if r.split.Validation.ArePacked() {
		var broken []error
		r.split.Validation, broken = r.Loader.Pairable(r.split.Validation)
		for _, failure := range broken {
			r.skipRecord(failure)
		}
	}
	if len(r.split.Validation) < 2 {
		r.split.Validation = nil
	}
	if known := r.state.Known.Count(people.Names()); known > 0 && r.split.Validation == nil && r.Settings.Validation.Share > 0 {
		logrus.Warnf("%s was trained on %d of these %d people, and too few others are left to validate on. "+
			"If only their names are the same, fine-tune a copy of the model file alone", r.Base.Path, known, len(people))
	}
	return nil
}

// trainedOn is everyone whom the model has learned from, or will in this run.
func (r *run) trainedOn(checkpoint *model.File) model.NameSet {
	var earlier model.NameSet
	if from := cmp.Or(checkpoint, r.Base); from != nil {
		earlier = from.TrainedOn
	}
	return earlier.With(r.split.Train.Names())
}

// leaveOutOfValidation drops held-out people who are trained on all the same: under another spelling of their name,
// or by the base model of a run from before format 3, which held people out without asking.
func (r *run) leaveOutOfValidation(trainedOn model.NameSet) {
	isKnown := trainedOn.Lookup()
	unseen := r.split.Validation.Filter(func(p data.Person) bool { return !isKnown(p.Name) })
	r.state.LeftOut = len(r.split.Validation) - len(unseen)
	r.split.Validation = unseen
}

// scoreName keeps apart the two things that can be held out. Other photos of the training people can pick
// the best weights, but say nothing about new people, so their score is never given as a validation.
func (r *run) scoreName() string {
	if r.split.SamePeople {
		return "held-out photos"
	}
	return "validation"
}
