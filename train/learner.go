package train

import (
	"cmp"
	"slices"
	"time"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/nn/optim"
	"github.com/gridface/gridface/tensor"
)

// lesson is a stage with what the run knows about it.
type lesson struct {
	stage         stage
	classes       int
	anchors       *loss.Anchors // nil unless the loss needs them
	ownClassifier bool          // a softmax loss trains the classifier that the model keeps
	fromScratch   bool          // the backbone has not been trained before
}

// learner takes the steps of one stage. It needs close.
type learner struct {
	networks    *networks
	settings    *config.Settings
	group       *cluster.Group
	stage       stage
	fromScratch bool

	head        head
	optimizer   *optim.Optimizer
	scaler      *optim.Scaler   // nil but in fp16
	reducer     *tensor.Reducer // nil for a process on its own
	graphs      *tensor.Graphs  // nil where steps are not replayed
	meter       meter
	figureNames []string // of what the forward pass measures
}

func newLearner(n *networks, settings *config.Settings, group *cluster.Group, lesson lesson) (*learner, error) {
	l := &learner{networks: n, settings: settings, group: group, stage: lesson.stage, fromScratch: lesson.fromScratch, head: head{group: group}}
	if n.model.Half {
		l.scaler = optim.NewScaler()
	} else if group == nil { // a graph can hold neither a changing scale nor the exchange of gradients
		l.graphs = n.model.NewGraphs()
	}
	err := n.model.Run(tensor.Inference, func(s *tensor.Scope) {
		l.head.build(s, n.model, settings, lesson)
		l.broadcast(s, slices.Concat(n.tensors(), l.head.weights.Stored))
		groups := l.parameterGroups()
		l.reducer = group.NewReducer(s, l.unfreeze(s, groups))
		l.optimizer = optim.New(s, settings.Train, groups, group)
	})
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *learner) close() {
	l.graphs.Close()
	l.reducer.Close()
	l.head.weights.Close()
	l.meter.reset()
	if l.optimizer != nil {
		l.optimizer.State.Close()
	}
}

// parameterGroups lists what learns. The reducer sends gradients in the reverse order, so the classifier's, which
// are ready before the backward pass, go last.
func (l *learner) parameterGroups() []optim.Group {
	groupOf := func(module string, parameters []tensor.Named) optim.Group {
		group := optim.Group{Parameters: parameters, Method: l.stage.optimizer, RateFactor: cmp.Or(l.settings.Train.Rates[module], 1)}
		if group.Method == optim.Muon && module != model.Backbone {
			group.Method = optim.AdamW
		}
		group.InLoss = module == model.Classifier
		return group
	}
	groups := []optim.Group{groupOf(model.Classifier, l.head.classifier)}
	for _, module := range l.stage.modules {
		parameters := l.networks.parameters(module)
		if len(parameters) == 0 {
			tensor.Fail("the %s has no weights that can be trained, as in a frozen TorchScript file: add --set train.freeze=%[1]s", module)
		}
		groups = append(groups, groupOf(module, parameters))
	}
	return append(groups, groupOf(decoderModule, l.head.weights.Parameters(decoderModule)))
}

// unfreeze gives gradients to the groups' parameters alone, and returns those that all processes share.
func (l *learner) unfreeze(s *tensor.Scope, groups []optim.Group) (shared []tensor.Tensor) {
	for _, p := range l.networks.tensors() {
		p.Tensor.SetTrainable(s, false)
	}
	for _, group := range groups {
		for _, p := range group.Parameters {
			p.Tensor.SetTrainable(s, true)
			if !l.head.isSharded(p.Name) {
				shared = append(shared, p.Tensor)
			}
		}
	}
	return shared
}

// broadcast gives every process the leader's values. Machines may round differently, even when they draw weights.
func (l *learner) broadcast(s *tensor.Scope, tensors []tensor.Named) {
	for _, t := range tensors {
		if t.Tensor.DType() == tensor.Float32 && !l.head.isSharded(t.Name) {
			l.group.Broadcast(s, t.Tensor)
		}
	}
}

// takeFigures waits for the device, and gives the mean figures of the steps since the last call.
// With shareStatistics, all processes then have the leader's running statistics, so that they validate and keep one model.
func (l *learner) takeFigures(shareStatistics bool) (figures map[string]float64, steps int, err error) {
	steps = l.meter.steps
	err = l.onDevice(tensor.Inference, func(s *tensor.Scope) {
		figures = l.meter.take(s, l.group)
		if shareStatistics {
			l.broadcast(s, slices.DeleteFunc(l.networks.tensors(), func(t tensor.Named) bool { return !t.Buffer }))
		}
	})
	return figures, steps, err
}

// onDevice opens the scope for a step, or for waiting until the steps are done. A GPU needs nowhere near the limit for those.
func (l *learner) onDevice(mode tensor.Mode, body func(*tensor.Scope)) error {
	const limit = 10 * time.Minute
	m := l.networks.model
	if m.Device == tensor.CPU {
		return m.Run(mode, body)
	}
	return l.group.Within(limit, func() error { return m.Run(mode, body) })
}
