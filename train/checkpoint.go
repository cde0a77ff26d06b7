package train

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// A checkpoint is a model file of the latest weights, with the rest of the run in model.StateName and other arrays below "train.".
const bestPrefix = "train.best."

// extras lists the weights beside the model's, by their prefix in a checkpoint.
func (l *learner) extras() map[string]*nn.Weights {
	return map[string]*nn.Weights{"train.": &l.networks.priorWeights, "train.head.": &l.head.weights, "train.optimizer.": &l.optimizer.State}
}

// snapshot copies the run's tensors into Go memory. All processes must call it. The learner is nil before the first stage.
func (t *trainer) snapshot(l *learner) (*model.File, error) {
	file, err := t.networks.model.Snapshot()
	if err != nil {
		return nil, err
	}
	if t.best != nil {
		addBelow(file, bestPrefix, t.best.Arrays)
	}
	if l == nil {
		return file, nil
	}
	extras := l.extras()
	for _, prefix := range slices.Sorted(maps.Keys(extras)) { // in the same order in every process
		arrays, err := l.wholeArrays(extras[prefix])
		if err != nil {
			return nil, err
		}
		addBelow(file, prefix, arrays)
	}
	return file, nil
}

func addBelow(file *model.File, prefix string, arrays map[string]tensor.Array) {
	for name, array := range arrays {
		file.Arrays[prefix+name] = array
	}
}

// wholeArrays copies weights, with the rows that other processes hold.
func (l *learner) wholeArrays(weights *nn.Weights) (arrays map[string]tensor.Array, err error) {
	err = l.networks.model.Run(tensor.Inference, func(s *tensor.Scope) { arrays = weights.Arrays(s) })
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		if !l.head.isSharded(name) {
			continue
		}
		if arrays[name], err = l.head.gather(arrays[name]); err != nil {
			return nil, err
		}
	}
	return arrays, nil
}

// writeCheckpoint adds the state to a snapshot, and writes it.
func (t *trainer) writeCheckpoint(file *model.File) (err error) {
	if t.state.MetricsBytes, err = t.dir.SyncMetrics(); err != nil {
		return err
	}
	text, err := json.Marshal(t.state)
	if err != nil {
		return err
	}
	file.Arrays[model.StateName] = model.ByteArray(text)
	return t.dir.AddCheckpoint(file, t.state.Done, t.job.Settings.Train.KeepCheckpoints)
}

// save writes a checkpoint and, in a stage that recognises, the best model so far.
func (t *trainer) save(l *learner) error {
	file, err := t.snapshot(l)
	if err != nil || !t.dir.Writes() {
		return err
	}
	if err := t.writeCheckpoint(file); err != nil || !l.stage.recognises {
		return err
	}
	if t.best != nil {
		return t.dir.WriteModel(t.best)
	}
	latest, err := t.networks.model.Snapshot()
	if err != nil {
		return err
	}
	return t.dir.WriteModel(latest)
}

// restore is the inverse of snapshot.
func (t *trainer) restore(checkpoint *model.File, l *learner) error {
	m := t.networks.model
	if t.state.Best != nil {
		t.best = &model.File{Card: m.Card, TrainedOn: m.TrainedOn, Arrays: model.Below(bestPrefix, checkpoint.Arrays)}
	}
	err := m.Run(tensor.Inference, func(s *tensor.Scope) {
		m.Weights.Assign(s, checkpoint.Arrays)
		for prefix, weights := range l.extras() {
			arrays := model.Below(prefix, checkpoint.Arrays)
			for name, array := range arrays {
				if l.head.isSharded(name) && len(array.Shape) == 2 && array.Shape[0] > 0 {
					arrays[name] = l.head.ownRows(array)
				}
			}
			weights.Assign(s, arrays)
		}
	})
	if err != nil {
		return fmt.Errorf("%s: %w", checkpoint.Path, err)
	}
	return nil
}
