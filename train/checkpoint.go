package train

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// A checkpoint is a model file of the latest weights, with the rest of the run in model.StateName and other arrays below "train.".
const bestPrefix = "train.best."

// state is where a run stands. Checkpoints store it, so its JSON is part of their format.
// It needs no random state and no place in the data: both follow from the seed and the step.
type state struct {
	Settings  *config.Settings
	Recipe    string            // empty for a run that began before format 3
	Data      map[string]string // data.Survey's checksums
	ByContent bool              // false for a run from before format 3, which told crops by their size
	Base      string            // the checksum of the model that is fine-tuned
	Before    *Score            // of that model
	Known     model.NameSet     // those in Data whom that model was trained on
	LeftOut   int               // held-out people who do not validate, as the model was trained on them

	Stage, Step  int // the steps taken in this stage
	Done         int // in all stages
	Trained      bool
	Plateau      plateau
	Latest, Best *Score // in this stage
	BestStep     int
	MetricsBytes int64

	Finished  bool
	Threshold *model.Threshold
	After     *Score // of the final model, if its stage was not validated
}

// extras lists the weights beside the model's, by prefix. A learner may be nil, before the first stage.
func (r *run) extras(l *learner) map[string]*nn.Weights {
	if l == nil {
		return nil
	}
	return map[string]*nn.Weights{"train.": &l.priorWeights, "train.head.": &l.headWeights, "train.optimizer.": &l.optimizer.state}
}

func (r *run) checkpoint(l *learner) (*model.File, error) {
	file, err := r.trainee.Snapshot()
	if err != nil {
		return nil, err
	}
	add := func(prefix string, arrays map[string]tensor.Array) {
		for name, array := range arrays {
			file.Arrays[prefix+name] = array
		}
	}
	if r.best != nil {
		add(bestPrefix, r.best.Arrays)
	}
	extras := r.extras(l)
	return file, r.trainee.Run(tensor.Inference, func(s *tensor.Scope) {
		for _, prefix := range slices.Sorted(maps.Keys(extras)) {
			arrays := extras[prefix].Arrays(s)
			for _, name := range slices.Sorted(maps.Keys(arrays)) { // in the same order in every process
				if !l.isSharded(name) {
					continue
				} else if arrays[name], err = l.wholeOf(arrays[name]); err != nil {
					tensor.Fail("%w", err)
				}
			}
			add(prefix, arrays)
		}
	})
}

func (r *run) writeCheckpoint(file *model.File) (err error) {
	if !r.Group.Leads() {
		return nil
	}
	if r.state.MetricsBytes, err = r.folder.log.sync(); err != nil {
		return err
	}
	text, err := json.Marshal(r.state)
	if err != nil {
		return err
	}
	file.Arrays[model.StateName] = model.ByteArray(text)
	return r.folder.addCheckpoint(file, r.state.Done, r.Settings.Train.KeepCheckpoints)
}

// save writes a checkpoint, and the best model so far.
func (l *loop) save() error {
	// The loss was measured before the last update, which may itself have broken the weights.
	var magnitude float64
	err := l.Run(tensor.Inference, func(s *tensor.Scope) {
		for _, t := range slices.Concat(l.Weights.Stored, l.priorWeights.Stored) {
			magnitude += t.Tensor.Sum(s).Float(s)
		}
	})
	if err != nil {
		return err
	}
	if math.IsNaN(magnitude - magnitude) {
		return l.giveUp("the weights are not finite. Lower train.learning_rate")
	}
	file, err := l.checkpoint(l.learner)
	if err == nil {
		err = l.writeCheckpoint(file)
	}
	if err != nil || !l.stage.recognises || !l.Group.Leads() {
		return err
	}
	good := l.best
	if good == nil {
		if good, err = l.Snapshot(); err != nil {
			return err
		}
	}
	return good.Write(l.folder.modelPath())
}

func (l *loop) restore(checkpoint *model.File) error {
	if l.state.Best != nil {
		l.best = &model.File{Card: l.Card, TrainedOn: l.TrainedOn, Arrays: model.Below(bestPrefix, checkpoint.Arrays)}
	}
	err := l.Run(tensor.Inference, func(s *tensor.Scope) {
		l.Weights.Assign(s, checkpoint.Arrays)
		for prefix, weights := range l.extras(l.learner) {
			arrays := model.Below(prefix, checkpoint.Arrays)
			for name, array := range arrays {
				if l.isSharded(name) && len(array.Shape) == 2 && array.Shape[0] > 0 {
					arrays[name] = l.shardOf(array)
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

func readState(checkpoint *model.File) (saved state, err error) {
	// A setting that the checkpoint does not know was at its default.
	if saved.Settings, err = config.Defaults(); err != nil {
		return saved, err
	}
	saved.Settings.Architecture = checkpoint.Card.Architecture // which has been migrated
	saved.Settings.Sets.JointFrames = 0
	if err := json.Unmarshal(checkpoint.Arrays[model.StateName].Bytes, &saved); err != nil {
		return saved, fmt.Errorf("%s is not a checkpoint: %w", checkpoint.Path, err)
	}
	if sets := &saved.Settings.Sets; sets.JointFrames == 0 { // version 1 had no such limit
		sets.JointFrames = sets.MaxFrames
	}
	return saved, nil
}

// Stored returns the settings that the run in a folder continues under, or nil if there is no run to continue.
func Stored(path string) (*config.Stored, error) {
	checkpoint, err := (&folder{path: path}).latestCheckpoint()
	if err != nil || checkpoint == nil {
		return nil, err
	}
	saved, err := readState(checkpoint)
	if err != nil {
		return nil, err
	}
	return &config.Stored{Settings: saved.Settings, Recipe: saved.Recipe}, nil
}

// mayChange lists the settings that do not make a run a different one.
func mayChange(key string) bool {
	return strings.HasPrefix(key, "data.") || slices.Contains([]string{
		"detector.path", "detector.url", "video.ffmpeg", "precision", "threads", "pinned", "graphs", "train.chunk", "train.steps", "train.epochs", "train.min_steps",
		"train.log_every", "train.checkpoint_every", "train.keep_checkpoints",
	}, key)
}

// changes describes how a run differs from the saved one.
func (r *run) changes(saved state) []string {
	now := r.state
	lines := config.Differences(saved.Settings, now.Settings, mayChange)
	if saved.Base != now.Base && (r.Base == nil || !r.Base.HasChecksum(saved.Base)) {
		lines = append(lines, "the model that it starts from is another")
	}
	if now.Data == nil {
		return lines
	}
	names := slices.Concat(slices.Collect(maps.Keys(saved.Data)), slices.Collect(maps.Keys(now.Data)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		switch before, after := saved.Data[name], now.Data[name]; {
		case before == "":
			lines = append(lines, fmt.Sprintf("%q is new, with %s", name, after))
		case after == "":
			lines = append(lines, fmt.Sprintf("%q is gone, and had %s", name, before))
		case before != after:
			lines = append(lines, fmt.Sprintf("%q had %s and now has %s", name, before, after))
		}
	}
	return lines
}
