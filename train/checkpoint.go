package train

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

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

// addState makes a snapshot a checkpoint.
func (t *trainer) addState(file *model.File) (err error) {
	if t.state.MetricsBytes, err = t.dir.SyncMetrics(); err != nil {
		return err
	}
	text, err := json.Marshal(t.state)
	file.Arrays[model.StateName] = model.ByteArray(text)
	return err
}

// writeCheckpoint adds the state to a snapshot, and writes it at once.
func (t *trainer) writeCheckpoint(file *model.File) error {
	if err := t.addState(file); err != nil {
		return err
	}
	return t.dir.AddCheckpoint(file, t.state.Done, t.job.Settings.Train.KeepCheckpoints)
}

// isCheckpointOverdue goes by the leader's clock, as all processes must save at one step.
func (t *trainer) isCheckpointOverdue() (bool, error) {
	interval := time.Duration(t.job.Settings.Train.CheckpointSeconds) * time.Second
	return leadersValue(t.job.Group, time.Since(t.saver.started) >= interval)
}

// save starts to write a checkpoint and, in a stage that recognises, the best model so far.
func (t *trainer) save(l *learner) error {
	if err := t.saver.wait(); err != nil { // first, so that memory holds one snapshot
		return err
	}
	file, err := t.snapshot(l)
	if err != nil || !t.dir.Writes() {
		return err
	}
	if err := t.addState(file); err != nil {
		return err
	}
	best, step, recognises := t.best, t.state.Done, l.stage.recognises
	if best == nil && recognises {
		if best, err = t.networks.model.Snapshot(); err != nil {
			return err
		}
	}
	t.saver.start(func() error {
		if err := t.dir.AddCheckpoint(file, step, t.job.Settings.Train.KeepCheckpoints); err != nil || !recognises {
			return err
		}
		return t.dir.WriteModel(best)
	})
	return nil
}

// saver writes one checkpoint at a time, beside the training.
type saver struct {
	started time.Time // the last write, or else the training
	writing errgroup.Group
}

func (s *saver) start(write func() error) {
	s.started = time.Now()
	s.writing.Go(write)
}

// wait reports a failed write once.
func (s *saver) wait() error {
	err := s.writing.Wait()
	s.writing = errgroup.Group{}
	return err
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
