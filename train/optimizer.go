package train

import (
	"cmp"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// optimizer is SGD with momentum, AdamW or Muon, with a rate for each module.
type optimizer struct {
	momentum float64
	groups   map[treatment]*group
	state    nn.Weights // so that it is saved and restored as weights are
}

type treatment struct {
	method            string
	rateFactor, decay float64
}

type group struct{ weights, first, second []tensor.Tensor }

// newOptimizer takes the parameters of each module that learns.
func newOptimizer(s *tensor.Scope, name string, c config.Train, modules map[string][]tensor.Named) *optimizer {
	o := &optimizer{momentum: c.Momentum, groups: map[treatment]*group{}}
	zeros := func(p tensor.Named, suffix string) tensor.Tensor {
		t := p.Tensor.ZerosLike(s).Keep(s)
		o.state.Stored = append(o.state.Stored, tensor.Named{Name: p.Name + suffix, Tensor: t, Buffer: true})
		return t
	}
	for module, parameters := range modules {
		for _, p := range parameters {
			t, isMatrix := treatment{name, cmp.Or(c.Rates[module], 1), c.WeightDecay}, len(p.Tensor.Shape()) >= 2
			if !isMatrix {
				t.decay = 0
			}
			if name == "muon" && (!isMatrix || module != model.Backbone) {
				t.method = "adamw"
			}
			g := cmp.Or(o.groups[t], &group{})
			o.groups[t], g.weights, g.first = g, append(g.weights, p.Tensor), append(g.first, zeros(p, ".momentum"))
			if t.method == "adamw" {
				g.second = append(g.second, zeros(p, ".square"))
			}
		}
	}
	return o
}

// step applies and clears the gradients. Steps count from 0.
func (o *optimizer) step(s *tensor.Scope, step int, rate float64) {
	for t, g := range o.groups {
		switch update := (tensor.Update{Rate: rate * t.rateFactor, Decay: t.decay, Momentum: o.momentum, Step: step + 1}); t.method {
		case "muon":
			muon(s, g.weights, g.first, update)
		case "adamw":
			tensor.AdamW(s, g.weights, g.first, g.second, update)
		default:
			tensor.SGD(s, g.weights, g.first, update)
		}
	}
}
