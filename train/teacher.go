package train

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/nn/loss"
)

// checkTeacher wants a teacher and a loss that uses one to come together.
func (t *trainer) checkTeacher() error {
	teacher, isTaught := t.job.Teacher, slices.ContainsFunc(t.stages, stage.needsTeacher)
	switch {
	case teacher == nil && !isTaught:
		return nil
	case teacher == nil:
		return errors.New("the loss distil needs --teacher")
	case t.job.Base != nil:
		return errors.New("a run has a teacher or a base model, and not both")
	case !isTaught:
		return errors.New("no stage learns from the teacher: leave --recipe out, or add --set loss.name=distil")
	case slices.ContainsFunc(t.stages, func(st stage) bool { return st.needsTeacher() && st.input.sets }):
		return errors.New("the loss distil is for photos, and not for a stage on sets")
	case teacher.Card.Backbone.Features != t.job.Settings.Backbone.Features:
		return fmt.Errorf("backbone.features is %d, and must be the teacher's %d", t.job.Settings.Backbone.Features, teacher.Card.Backbone.Features)
	}
	return nil
}

// askTeacher embeds each photo once, as it is aligned. The student must give that vector for every view of it.
func (t *trainer) askTeacher(ctx context.Context, st stage) (targets, error) {
	photos := t.data.peopleFor(st).Photos()
	vectors, err := t.embedWith(ctx, t.job.Teacher, photos)
	if err != nil {
		return targets{}, err
	}
	var eachAlone data.People // so that a photo's label is its place
	taught := &loss.Anchors{}
	for i, vector := range vectors {
		if vector != nil {
			eachAlone = append(eachAlone, data.Person{Photos: photos[i : i+1]})
			taught.Vectors = append(taught.Vectors, vector)
		}
	}
	if len(eachAlone) < 2 {
		return targets{}, errors.New("fewer than 2 photos can be read")
	}
	return targets{taught, func(o sample.Options) sample.Sampler { return o.Shuffled(eachAlone) }}, nil
}
