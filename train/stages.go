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

// frozenStatistics is the entry of train.freeze that is not a module.
const frozenStatistics = "statistics"

// What a rectifier has to learn does not shrink with the data.
const fewestRectifierSteps = 1500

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

// batchFor is the power of two nearest to √(2·photos). Few photos need many small steps, and many need many negatives.
func batchFor(photos int) int {
	return min(max(1<<int(math.Round(math.Log2(float64(2*photos))/2)), 32), 512)
}

// planStages resolves train.stages for a number of training photos, leaving out those with nothing to train.
func planStages(c *config.Settings, photos int) (stages []stage, err error) {
	steps, batch := c.Train.Steps, cmp.Or(c.Train.Batch, batchFor(photos))
	if steps == 0 {
		steps = max(c.Train.MinSteps, int(math.Ceil(c.Train.Epochs*float64(photos)/float64(batch))))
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
		if c.Loss.Undo == 0 && !c.UsesPrior() && slices.Contains(names, "rectifier") { // only recognition is left to teach it
			if name == "rectifier" {
				continue
			} else if name == "backbone" {
				name = "photos"
			}
		}
		st := stage{
			kind: kinds[name], name: name,
			steps: max(1, int(math.Round(own.Length*float64(steps)))), batch: cmp.Or(own.Batch, batch),
			optimizer: cmp.Or(own.Optimizer, c.Train.Optimizer), rate: cmp.Or(own.LearningRate, c.Train.LearningRate),
			loss: cmp.Or(own.Loss, c.Loss.Name),
		}
		if name == "rectifier" && c.Train.Steps == 0 {
			st.steps = max(st.steps, fewestRectifierSteps)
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
