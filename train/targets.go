package train

import (
	"context"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn/loss"
)

// targets are another model's vectors of a stage's photos, with the sampler whose labels point into them.
type targets struct {
	anchors *loss.Anchors
	sampler func(sample.Options) sample.Sampler
}

// targetsOf is empty for a stage whose loss goes by the people alone.
func (t *trainer) targetsOf(ctx context.Context, st stage) (targets, error) {
	switch {
	case st.needsAnchors():
		return t.anchor(ctx, st)
	case st.needsTeacher():
		return t.askTeacher(ctx, st)
	}
	return targets{}, nil
}

// embedWith gives a model's unit vector of each photo, and nil for a pack's broken record.
func (t *trainer) embedWith(ctx context.Context, file *model.File, photos []data.Photo) ([][]float32, error) {
	m, err := file.Build(t.job.Runtime)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	vectors := make([][]float32, len(photos))
	shotAt := func(i int) data.Shot { return data.Shot{Photo: &photos[i]} }
	err = t.pipeline(m, t.job.Progress).Features(ctx, len(photos), shotAt, func(i int, features []float32, failure error) error {
		if failure == nil {
			vectors[i] = model.Unit(features)
		} else if photos[i].IsPacked() {
			t.data.skipped.addRecord(failure)
			return nil
		}
		return failure
	})
	return vectors, err
}
