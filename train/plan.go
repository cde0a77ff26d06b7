package train

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
)

// What a rectifier has to learn does not shrink with the data.
const fewestRectifierSteps = 1500

// planStages resolves train.stages for a number of training photos, leaving out those with nothing to train.
func planStages(c *config.Settings, photos int) (stages []stage, err error) {
	trainable, priorIsTrained := trainableModules(c), false
	for _, name := range stageNames(c, trainable) {
		st := resolveStage(c, name, photos, trainable)
		if len(st.modules) == 0 || st.decodes && c.Aggregator.Name != "paper" {
			continue
		}
		if st.learns(model.Rectifier) && c.UsesPrior() && !priorIsTrained {
			return nil, fmt.Errorf("loss.prior is above 0, so train.stages needs prior before %s", st.name)
		}
		priorIsTrained = priorIsTrained || st.learns(priorModule)
		stages = append(stages, st)
	}
	if !slices.ContainsFunc(stages, func(st stage) bool { return !st.learns(priorModule) }) {
		return nil, errors.New("nothing is left to train: take a module out of train.freeze, or change train.stages")
	}
	return stages, nil
}

func trainableModules(c *config.Settings) map[string]bool {
	trainable := map[string]bool{model.Rectifier: c.Rectifier.Grid > 0, model.Backbone: true, model.Aggregator: c.Aggregator.Name != "mean"}
	for _, module := range c.Train.Freeze {
		trainable[module] = false
	}
	trainable[priorModule] = c.UsesPrior() && trainable[model.Rectifier]
	return trainable
}

// stageNames is train.stages, mended so that no module is saved untrained.
func stageNames(c *config.Settings, trainable map[string]bool) []string {
	names := slices.Clone(c.Train.Stages)
	if trainable[model.Aggregator] && !slices.ContainsFunc(names, func(name string) bool { return kinds.Get(name).input.sets }) {
		names = append(names, "mapping", "aggregator")
	}
	if rectifierNeedsRecognition(c) {
		names = slices.DeleteFunc(names, func(name string) bool { return name == "rectifier" })
	}
	return names
}

// rectifierNeedsRecognition is true if the stage rectifier would have no loss to learn from.
func rectifierNeedsRecognition(c *config.Settings) bool {
	return c.Loss.Undo == 0 && !c.UsesPrior() && slices.Contains(c.Train.Stages, "rectifier")
}

func resolveStage(c *config.Settings, name string, photos int, trainable map[string]bool) stage {
	own := c.Stages[name]
	if name == "backbone" && rectifierNeedsRecognition(c) {
		name = "photos"
	}
	batch := cmp.Or(c.Train.Batch, batchFor(photos))
	steps := cmp.Or(c.Train.Steps, max(c.Train.MinSteps, int(math.Ceil(c.Train.Epochs*float64(photos)/float64(batch)))))
	st := stage{
		kind:      kinds.Get(name),
		name:      name,
		steps:     max(1, int(math.Round(own.Length*float64(steps)))),
		batch:     cmp.Or(own.Batch, batch),
		optimizer: cmp.Or(own.Optimizer, c.Train.Optimizer),
		rate:      cmp.Or(own.LearningRate, c.Train.LearningRate),
		loss:      cmp.Or(own.Loss, c.Loss.Name),
	}
	if name == "rectifier" && c.Train.Steps == 0 {
		st.steps = max(st.steps, fewestRectifierSteps)
	}
	if name == "sets" && !trainable[model.Rectifier] && !trainable[model.Backbone] {
		st.kind = kinds.Get("aggregator") // the frames' features cannot change, so they are computed once
	}
	st.modules = slices.DeleteFunc(slices.Clone(st.modules), func(module string) bool { return !trainable[module] })
	return st
}

// batchFor is the power of two nearest to √(2·photos). Few photos need many small steps, and many need many negatives.
func batchFor(photos int) int {
	return min(max(1<<int(math.Round(math.Log2(float64(2*photos))/2)), 32), 512)
}

// keepsClassifier reports whether a run is for open-set identification: its last loss has a class of strangers.
func keepsClassifier(c *config.Settings, people data.People) bool {
	stages, err := planStages(c, 1)
	if err != nil {
		return false // the real plan reports it
	}
	return stages[len(stages)-1].classifiesStrangers() && slices.ContainsFunc(people, data.Person.IsUnknown)
}
