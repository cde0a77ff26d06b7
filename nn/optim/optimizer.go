// Package optim holds the optimisers and the schedules of the learning rate.
package optim

import (
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// The methods.
const (
	SGD   = "sgd"
	AdamW = "adamw"
	Muon  = "muon" // for matrices; other parameters get AdamW
)

// Group is some parameters that are treated alike, as in torch.optim.
type Group struct {
	Parameters []tensor.Named
	Method     string
	RateFactor float64
	// InLoss says that the parameters belong to the loss, and get their gradients before the network's backward pass.
	// They are not clipped, and Muon cannot take them.
	InLoss bool
}

// Optimizer takes a step in two halves. The first, Directions, does not depend on the rate, so that a GPU can replay it.
type Optimizer struct {
	State nn.Weights // so that it is saved and restored as weights are; it needs Close

	settings   config.Train
	peers      Peers
	batches    map[treatment]*batch
	network    []tensor.Tensor // the parameters that are not InLoss
	velocities []tensor.Tensor // beside network: Muon's, and absent for the other methods
}

type treatment struct {
	method            string
	rateFactor, decay float64
}

// batch is the parameters that one fused operator updates, with their moments.
type batch struct{ weights, first, second []tensor.Tensor }

// New takes the momentum, the weight decay and the clipping from settings.
func New(s *tensor.Scope, settings config.Train, groups []Group, peers Peers) *Optimizer {
	o := &Optimizer{settings: settings, peers: peers, batches: map[treatment]*batch{}}
	for _, group := range groups {
		for _, p := range group.Parameters {
			o.add(s, group, p)
		}
	}
	return o
}

func (o *Optimizer) add(s *tensor.Scope, group Group, p tensor.Named) {
	t := treatment{group.Method, group.RateFactor, o.settings.WeightDecay}
	isMatrix := len(p.Tensor.Shape()) >= 2
	if !isMatrix {
		t.decay = 0
	}
	if t.method == Muon && (!isMatrix || group.InLoss) {
		t.method = AdamW
	}
	if o.batches[t] == nil {
		o.batches[t] = &batch{}
	}
	b := o.batches[t]
	momentum := o.newState(s, p, ".momentum")
	b.weights = append(b.weights, p.Tensor)
	b.first = append(b.first, momentum)
	if t.method == AdamW {
		b.second = append(b.second, o.newState(s, p, ".square"))
	}
	if group.InLoss {
		return
	}
	var velocity tensor.Tensor
	if t.method == Muon {
		velocity = momentum
	}
	o.network = append(o.network, p.Tensor)
	o.velocities = append(o.velocities, velocity)
}

func (o *Optimizer) newState(s *tensor.Scope, p tensor.Named, suffix string) tensor.Tensor {
	zeros := p.Tensor.ZerosLike(s).Keep(s)
	o.State.Stored = append(o.State.Stored, tensor.Named{Name: p.Name + suffix, Tensor: zeros, Buffer: true})
	return zeros
}

// Directions takes the network's gradients, clips them, and replaces those of Muon's matrices.
func (o *Optimizer) Directions(s *tensor.Scope) []tensor.Tensor {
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
		if o.settings.Clip > 0 && len(present) > 0 {
			tensor.ClipNorm(s, pick(directions, present), o.settings.Clip)
		}
		if len(matrices) == 0 {
			return
		}
		for i, direction := range muon(s, pick(directions, matrices), pick(o.velocities, matrices), o.settings.Momentum, o.peers) {
			directions[matrices[i]] = s.Return(direction)
		}
	})
	return directions
}

// Step moves the network along directions, and the loss's parameters along their gradients. Steps count from 0.
func (o *Optimizer) Step(s *tensor.Scope, directions []tensor.Tensor, step int, rate float64) {
	tensor.SetGradients(s, o.network, directions)
	for t, b := range o.batches {
		update := tensor.Update{Rate: rate * t.rateFactor, Decay: t.decay, Momentum: o.settings.Momentum, Step: step + 1}
		switch t.method {
		case AdamW:
			tensor.AdamW(s, b.weights, b.first, b.second, update)
		case Muon:
			update.Momentum = 0 // it is in the directions
			tensor.SGD(s, b.weights, b.first, update)
		case SGD:
			tensor.SGD(s, b.weights, b.first, update)
		default:
			tensor.Fail("unknown optimiser %q", t.method)
		}
	}
}
