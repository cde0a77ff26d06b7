package train

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
)

// Modules that exist only in training.
const (
	priorModule   = "prior"
	decoderModule = "decoder"
)

// kind is what a stage's name stands for.
type kind struct {
	trains     []string // of the model's modules, or the prior
	sets       bool     // its batches are sets, not photos
	recognises bool     // it has a recognition loss, and is validated
}

var kinds = map[string]kind{
	"prior":      {trains: []string{priorModule}},
	"rectifier":  {trains: []string{model.Rectifier}},
	"backbone":   {trains: []string{model.Backbone}, recognises: true},
	"photos":     {trains: []string{model.Rectifier, model.Backbone}, recognises: true},
	"mapping":    {trains: []string{model.Aggregator}, sets: true},
	"aggregator": {trains: []string{model.Aggregator}, sets: true, recognises: true},
	"sets":       {trains: []string{model.Rectifier, model.Backbone, model.Aggregator}, sets: true, recognises: true},
}

// stage is a stretch of training with every setting resolved.
type stage struct {
	kind
	name         string
	steps, batch int
	optimizer    string
	rate         float64
	loss         string
}

func (st stage) learns(module string) bool { return slices.Contains(st.trains, module) }

// cached reports whether frame features stay as they are, so that they can be computed once.
func (st stage) cached() bool {
	return st.sets && !st.learns(model.Rectifier) && !st.learns(model.Backbone)
}

// needsPairs reports whether the loss compares faces with each other, not with classes.
func (st stage) needsPairs() bool {
	return st.recognises && (st.loss == "triplet" || st.loss == "contrastive")
}

// planStages resolves train.stages for a number of training photos, leaving out those with nothing to train.
func planStages(c *config.Settings, photos int) (stages []stage, err error) {
	steps := c.Train.Steps
	if steps == 0 {
		steps = max(c.Train.MinSteps, int(math.Ceil(c.Train.Epochs*float64(photos)/float64(c.Train.Batch))))
	}
	trainable := map[string]bool{model.Rectifier: c.Rectifier.Grid > 0, model.Backbone: true, model.Aggregator: c.Aggregator.Name != "mean"}
	for _, module := range c.Train.Freeze {
		trainable[module] = false
	}
	trainable[priorModule] = c.UsesPrior() && trainable[model.Rectifier]

	names := c.Train.Stages
	if trainable[model.Aggregator] && !slices.ContainsFunc(names, func(name string) bool { return kinds[name].sets }) {
		names = append(slices.Clone(names), "mapping", "aggregator") // or else it would be saved untrained
	}
	for _, name := range names {
		own := c.Stages[name]
		st := stage{
			kind: kinds[name], name: name,
			steps: max(1, int(math.Round(own.Length*float64(steps)))), batch: cmp.Or(own.Batch, c.Train.Batch),
			optimizer: cmp.Or(own.Optimizer, c.Train.Optimizer), rate: cmp.Or(own.LearningRate, c.Train.LearningRate),
			loss: cmp.Or(own.Loss, c.Loss.Name),
		}
		st.trains = slices.DeleteFunc(slices.Clone(st.trains), func(module string) bool { return !trainable[module] })
		if len(st.trains) == 0 || name == "mapping" && c.Aggregator.Name != "paper" {
			continue
		}
		if st.learns(model.Rectifier) && c.UsesPrior() && !slices.ContainsFunc(stages, func(s stage) bool { return s.learns(priorModule) }) {
			return nil, fmt.Errorf("loss.prior is above 0, so train.stages needs prior before %s", name)
		}
		stages = append(stages, st)
	}
	if !slices.ContainsFunc(stages, func(st stage) bool { return !st.learns(priorModule) }) {
		return nil, errors.New("nothing is left to train: take a module out of train.freeze, or change train.stages")
	}
	return stages, nil
}
