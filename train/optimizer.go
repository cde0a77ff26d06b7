package train

import (
	"cmp"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// optimizer is SGD with momentum, or AdamW, with a rate for each module.
type optimizer struct {
	adam     bool
	momentum float64
	groups   []*group
	state    nn.Weights // so that it is saved and restored as weights are
}

type group struct {
	rateFactor, decay      float64
	weights, first, second []tensor.Tensor
}

// newOptimizer takes the parameters of each module that learns.
func newOptimizer(s *tensor.Scope, name string, c config.Train, modules map[string][]tensor.Named) *optimizer {
	o := &optimizer{adam: name == "adamw", momentum: c.Momentum}
	zeros := func(p tensor.Named, suffix string) tensor.Tensor {
		t := p.Tensor.ZerosLike(s).Keep(s)
		o.state.Stored = append(o.state.Stored, tensor.Named{Name: p.Name + suffix, Tensor: t, Buffer: true})
		return t
	}
	for module, parameters := range modules {
		factor := cmp.Or(c.Rates[module], 1)
		decayed, free := &group{rateFactor: factor, decay: c.WeightDecay}, &group{rateFactor: factor}
		for _, p := range parameters {
			g := decayed
			if len(p.Tensor.Shape()) < 2 {
				g = free
			}
			g.weights, g.first = append(g.weights, p.Tensor), append(g.first, zeros(p, ".momentum"))
			if o.adam {
				g.second = append(g.second, zeros(p, ".square"))
			}
		}
		o.groups = append(o.groups, decayed, free)
	}
	return o
}

// step applies and clears the gradients. Steps count from 0.
func (o *optimizer) step(s *tensor.Scope, step int, rate float64) {
	for _, g := range o.groups {
		update := tensor.Update{Rate: rate * g.rateFactor, Decay: g.decay, Momentum: o.momentum, Step: step + 1}
		if o.adam {
			tensor.AdamW(s, g.weights, g.first, g.second, update)
		} else {
			tensor.SGD(s, g.weights, g.first, update)
		}
	}
}
