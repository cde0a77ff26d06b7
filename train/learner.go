package train

import (
	"cmp"
	"slices"
	"time"

	"github.com/gridface/gridface/cluster"
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/tensor"
)

// trainee is all that lasts through a run.
type trainee struct {
	*model.Model
	settings     *config.Settings
	group        *cluster.Group
	prior        *gridface.Prior // nil unless the objective has it
	priorWeights nn.Weights
}

func newTrainee(c *config.Settings, classes []string, base *model.File, runtime model.Runtime, group *cluster.Group) (*trainee, error) {
	m, err := model.New(model.Card{Architecture: c.Architecture, Classes: classes}, base, runtime, c.Seed)
	if err != nil {
		return nil, err
	}
	t := &trainee{Model: m, settings: c, group: group}
	if c.UsesPrior() {
		err = m.Run(tensor.Inference, func(s *tensor.Scope) {
			s.Seed(data.Random(c.Seed, priorModule, 0).Uint64())
			t.prior = gridface.NewPrior(t.priorWeights.Builder(s, nil).At(priorModule), c.Input, c.Prior.Sigma)
		})
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

// onDevice is Run for a step, or for waiting until the steps are done. A GPU needs nowhere near the limit for those.
func (t *trainee) onDevice(mode tensor.Mode, body func(*tensor.Scope)) error {
	const limit = 10 * time.Minute
	if t.Device == tensor.CPU {
		return t.Run(mode, body)
	}
	return t.group.Within(limit, func() error { return t.Run(mode, body) })
}

func (t *trainee) close() {
	t.Close()
	t.priorWeights.Close()
}

// learner takes the steps of one stage.
type learner struct {
	*trainee
	stage       stage
	fromScratch bool // the backbone has not been trained before
	head        loss.Loss
	shard       *loss.Shard // nil if the head is whole in every process
	reducer     *tensor.Reducer
	decoder     nn.Layer
	headWeights nn.Weights
	optimizer   *optimizer
	meter       meter
	figureNames []string       // of what the forward pass measures
	graphs      *tensor.Graphs // nil where steps are not replayed
}

// newLearner prepares a stage. With ownClassifier, a softmax loss trains the classifier that the model keeps.
func newLearner(t *trainee, st stage, classes int, ownClassifier bool) (*learner, error) {
	l := &learner{trainee: t, stage: st, optimizer: &optimizer{}}
	if t.group == nil { // a graph cannot hold the exchange of gradients
		l.graphs = t.NewGraphs()
	}
	err := t.Run(tensor.Inference, func(s *tensor.Scope) {
		s.Seed(data.Random(t.settings.Seed, st.name+" head", 0).Uint64())
		b := l.headWeights.Builder(s, nil)
		switch {
		case ownClassifier:
			l.head = loss.Softmax{Classifier: t.Classifier}
		case st.recognises && st.sets:
			l.head = l.newLoss(b.At(model.Classifier), t.Size(), classes)
		case st.recognises:
			l.head = l.newLoss(b.At(model.Classifier), t.Card.Backbone.Features, classes)
		case st.sets:
			l.decoder = t.Aggregator.(*iagg.Paper).NewDecoder(b.At(decoderModule))
		}

		learning := map[string][]tensor.Named{
			model.Classifier: l.headWeights.Parameters(model.Classifier), decoderModule: l.headWeights.Parameters(decoderModule),
		}
		if ownClassifier {
			learning[model.Classifier] = t.Weights.Parameters(model.Classifier)
		}
		for _, module := range st.trains {
			if learning[module] = slices.Concat(t.Weights.Parameters(module), t.priorWeights.Parameters(module)); len(learning[module]) == 0 {
				tensor.Fail("the %s has no weights that can be trained, as in a frozen TorchScript file: add --set train.freeze=%[1]s", module)
			}
		}
		for _, p := range slices.Concat(t.Weights.Stored, t.priorWeights.Stored) {
			p.Tensor.SetTrainable(s, false)
		}
		var shared []tensor.Tensor
		for _, module := range slices.Concat([]string{model.Classifier}, st.trains, []string{decoderModule}) { // a classifier's gradient is first ready, and last sent
			for _, p := range learning[module] {
				if p.Tensor.SetTrainable(s, true); !l.isSharded(p.Name) {
					shared = append(shared, p.Tensor)
				}
			}
		}
		l.takeLeaders(s, slices.Concat(t.Weights.Stored, t.priorWeights.Stored, l.headWeights.Stored))
		l.reducer = t.group.NewReducer(s, shared)
		l.optimizer = newOptimizer(s, st.optimizer, t.settings.Train, learning)
	})
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// takeLeaders gives every process the leader's values. Machines may round differently, even when they draw weights.
func (l *learner) takeLeaders(s *tensor.Scope, tensors []tensor.Named) {
	if l.group == nil {
		return
	}
	for _, t := range tensors {
		if t.Tensor.DType() != tensor.Float32 || l.isSharded(t.Name) {
			continue
		}
		s.In(tensor.Inference, func(s *tensor.Scope) {
			own := t.Tensor
			if !l.group.Leads() {
				own = own.ZerosLike(s)
			}
			t.Tensor.Assign(s, l.group.Sum(s, own))
		})
	}
}

func (l *learner) newLoss(b nn.Builder, features, classes int) loss.Loss {
	c := l.settings.Loss
	margin := func(usual float64) float64 {
		if c.Margin < 0 {
			return usual
		}
		return c.Margin
	}
	var penalty loss.Penalty
	switch l.stage.loss {
	case "triplet":
		return loss.Triplet{Margin: margin(0.3), Hardest: c.Mining == "hardest"}
	case "contrastive":
		return loss.Contrastive{Margin: margin(0), Scale: cmp.Or(c.Scale, 16)}
	case "softmax":
		return loss.Softmax{Classifier: nn.NewLinear(b, features, classes, true)}
	case "cosface":
		penalty = loss.CosFace(margin(0.4))
	case "arcface":
		penalty = loss.ArcFace(margin(0.5))
	case "adaface":
		penalty = loss.NewAdaFace(b, margin(0.4))
	}
	return loss.Margin{Centres: l.newCentres(b, features, classes), Shard: l.shard, Scale: cmp.Or(c.Scale, 64), Penalty: penalty}
}

func (l *learner) close() {
	l.graphs.Close()
	l.reducer.Close()
	l.headWeights.Close()
	l.optimizer.state.Close()
	l.meter.reset()
}
