package train

import (
	"cmp"
	"slices"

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
	prior        *gridface.Prior // nil unless the objective has it
	priorWeights nn.Weights
}

func newTrainee(c *config.Settings, classes []string, base *model.File, runtime model.Runtime) (*trainee, error) {
	m, err := model.New(model.Card{Architecture: c.Architecture, Classes: classes}, base, runtime, c.Seed)
	if err != nil {
		return nil, err
	}
	t := &trainee{Model: m, settings: c}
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

func (t *trainee) close() {
	t.Close()
	t.priorWeights.Close()
}

// learner takes the steps of one stage.
type learner struct {
	*trainee
	stage       stage
	head        loss.Loss
	decoder     nn.Layer
	headWeights nn.Weights
	optimizer   *optimizer
	meter       meter
}

// newLearner prepares a stage. With ownClassifier, a softmax loss trains the classifier that the model keeps.
func newLearner(t *trainee, st stage, classes int, ownClassifier bool) (*learner, error) {
	l := &learner{trainee: t, stage: st, optimizer: &optimizer{}}
	err := t.Run(tensor.Inference, func(s *tensor.Scope) {
		s.Seed(data.Random(t.settings.Seed, st.name+" head", 0).Uint64())
		b := l.headWeights.Builder(s, nil)
		switch {
		case ownClassifier:
			l.head = loss.Softmax{Classifier: t.Classifier}
		case st.recognises && st.sets:
			l.head = newLoss(b.At(model.Classifier), st.loss, t.settings.Loss, t.Size(), classes)
		case st.recognises:
			l.head = newLoss(b.At(model.Classifier), st.loss, t.settings.Loss, t.Card.Backbone.Features, classes)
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
		for _, parameters := range learning {
			for _, p := range parameters {
				p.Tensor.SetTrainable(s, true)
			}
		}
		l.optimizer = newOptimizer(s, st.optimizer, t.settings.Train, learning)
	})
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func newLoss(b nn.Builder, name string, c config.Loss, features, classes int) loss.Loss {
	margin := func(usual float64) float64 {
		if c.Margin < 0 {
			return usual
		}
		return c.Margin
	}
	var penalty loss.Penalty
	switch name {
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
	return loss.Margin{Centres: b.Parameter("weight", nn.Normal(0.01), classes, features), Scale: cmp.Or(c.Scale, 64), Penalty: penalty}
}

func (l *learner) close() {
	l.headWeights.Close()
	l.optimizer.state.Close()
	l.meter.reset()
}

// step learns from one batch. Its randomness depends only on the seed and the step, so a run can resume exactly.
func (l *learner) step(b batch, step int, rate float64) error {
	return l.Run(tensor.Training, func(s *tensor.Scope) {
		s.Seed(data.Random(l.settings.Seed, l.stage.name+" noise", step).Uint64())
		s.Nested(func(s *tensor.Scope) tensor.Tensor {
			o := objective{learner: l, s: s}
			o.compute(b)
			l.meter.add(s, o.figures)
			return o.total
		}).Backward(s)
		l.optimizer.step(s, step, rate)
	})
}
