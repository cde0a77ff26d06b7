package train

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// optimizer is SGD with momentum, AdamW or Muon, with a rate for each module.
//
// A step has two halves. The first, directions, does not depend on the rate, so that a GPU can replay it.
type optimizer struct {
	momentum, clip float64
	groups         map[treatment]*group
	state          nn.Weights // so that it is saved and restored as weights are

	network    []tensor.Tensor // all weights but the classifier's, whose gradients come from the loss directly
	velocities []tensor.Tensor // beside network: Muon's, and absent for the other methods
}

type treatment struct {
	method            string
	rateFactor, decay float64
}

type group struct{ weights, first, second []tensor.Tensor }

// newOptimizer takes the parameters of each module that learns.
func newOptimizer(s *tensor.Scope, name string, c config.Train, modules map[string][]tensor.Named) *optimizer {
	o := &optimizer{momentum: c.Momentum, clip: c.Clip, groups: map[treatment]*group{}}
	for _, module := range slices.Sorted(maps.Keys(modules)) {
		for _, p := range modules[module] {
			t := treatment{name, cmp.Or(c.Rates[module], 1), c.WeightDecay}
			isMatrix := len(p.Tensor.Shape()) >= 2
			if !isMatrix {
				t.decay = 0
			}
			if name == "muon" && (!isMatrix || module != model.Backbone) {
				t.method = "adamw"
			}
			o.add(s, module, p, t)
		}
	}
	return o
}

func (o *optimizer) add(s *tensor.Scope, module string, p tensor.Named, t treatment) {
	newState := func(suffix string) tensor.Tensor {
		zeros := p.Tensor.ZerosLike(s).Keep(s)
		o.state.Stored = append(o.state.Stored, tensor.Named{Name: p.Name + suffix, Tensor: zeros, Buffer: true})
		return zeros
	}
	if o.groups[t] == nil {
		o.groups[t] = &group{}
	}
	g, first := o.groups[t], newState(".momentum")
	g.weights, g.first = append(g.weights, p.Tensor), append(g.first, first)
	if t.method == "adamw" {
		g.second = append(g.second, newState(".square"))
	}
	if module == model.Classifier {
		return
	}
	var velocity tensor.Tensor
	if t.method == "muon" {
		velocity = first
	}
	o.network, o.velocities = append(o.network, p.Tensor), append(o.velocities, velocity)
}

// directions takes the network's gradients, clips them, and replaces those of Muon's matrices.
func (o *optimizer) directions(s *tensor.Scope) []tensor.Tensor {
	directions := tensor.TakeGradients(s, o.network)
	var present, matrices []int
	for i, gradient := range directions {
		if gradient.Defined() {
			present = append(present, i)
		}
		if gradient.Defined() && o.velocities[i].Defined() {
			matrices = append(matrices, i)
		}
	}
	s.In(tensor.Inference, func(s *tensor.Scope) {
		if o.clip > 0 && len(present) > 0 {
			tensor.ClipNorm(s, pick(directions, present), o.clip)
		}
		if len(matrices) == 0 {
			return
		}
		for i, direction := range muon(s, pick(directions, matrices), pick(o.velocities, matrices), o.momentum) {
			directions[matrices[i]] = s.Return(direction)
		}
	})
	return directions
}

// step moves the network along directions, and the classifier along its gradients. Steps count from 0.
func (o *optimizer) step(s *tensor.Scope, directions []tensor.Tensor, step int, rate float64) {
	tensor.SetGradients(s, o.network, directions)
	for t, g := range o.groups {
		update := tensor.Update{Rate: rate * t.rateFactor, Decay: t.decay, Momentum: o.momentum, Step: step + 1}
		switch t.method {
		case "adamw":
			tensor.AdamW(s, g.weights, g.first, g.second, update)
		case "muon":
			update.Momentum = 0 // it is in the directions
			tensor.SGD(s, g.weights, g.first, update)
		default:
			tensor.SGD(s, g.weights, g.first, update)
		}
	}
}
