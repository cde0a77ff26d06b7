package tensor

import (
	"github.com/sugarme/gotch/libtch"

	"github.com/gridface/gridface/tensor/internal/shim"
)

// Operators on whole lists of tensors, each of which a GPU takes in about one launch.

// Update holds the settings of one optimiser step.
type Update = shim.Update

// SGD moves the weights that have a gradient as torch.optim.SGD does, and clears the gradients.
// Each velocity comes from its weight's ZerosLike.
func SGD(s *Scope, weights, velocities []Tensor, u Update) {
	s.beginUpdate(weights, velocities)
	must(shim.SGD(pointers(weights), pointers(velocities), u))
}

// AdamW is SGD's counterpart for torch.optim.AdamW.
func AdamW(s *Scope, weights, means, squares []Tensor, u Update) {
	s.beginUpdate(weights, means, squares)
	must(shim.AdamW(pointers(weights), pointers(means), pointers(squares), u))
}

// TakeGradients moves the gradients out of the weights, each laid out like its weight. A weight without one gives an absent tensor.
func TakeGradients(s *Scope, weights []Tensor) []Tensor {
	s.enter()
	handles, err := shim.TakeGradients(pointers(weights))
	gradients := make([]Tensor, len(weights))
	for i, handle := range handles {
		if handle != nil {
			gradients[i] = s.own(libtch.Ctensor(handle))
		}
	}
	must(err)
	return gradients
}

// SetGradients is the inverse of TakeGradients.
func SetGradients(s *Scope, weights, gradients []Tensor) {
	s.checkLengths(weights, gradients)
	handles := make([]shim.Handle, len(gradients))
	for i, gradient := range gradients {
		handles[i] = shim.Handle(gradient.optional())
	}
	must(shim.SetGradients(pointers(weights), handles))
}

// ScaleAll multiplies each target in place.
func ScaleAll(s *Scope, targets []Tensor, factor float64) {
	s.enter()
	must(shim.ScaleAll(pointers(targets), factor))
}

// AddAll adds factor times its source to each target, in place.
func AddAll(s *Scope, targets, sources []Tensor, factor float64) {
	s.checkLengths(targets, sources)
	must(shim.AddAll(pointers(targets), pointers(sources), factor))
}

// ClipNorm is torch.nn.utils.clip_grad_norm_: it scales gradients down until their joint length is at most limit.
func ClipNorm(s *Scope, gradients []Tensor, limit float64) {
	s.enter()
	must(shim.ClipNorm(pointers(gradients), limit))
}

// JointNorm is the length of all the tensors as one vector.
func JointNorm(s *Scope, tensors []Tensor) Tensor {
	return s.shimOp(func() (shim.Handle, error) { return shim.JointNorm(pointers(tensors)) })
}

func (s *Scope) beginUpdate(weights []Tensor, states ...[]Tensor) {
	s.checkLengths(weights, states...)
	generation.Add(1)
}

func (s *Scope) checkLengths(first []Tensor, others ...[]Tensor) {
	s.enter()
	for _, other := range others {
		if len(other) != len(first) {
			Fail("tensor: a list of %d tensors goes with one of %d", len(first), len(other))
		}
	}
}

func pointers(tensors []Tensor) []shim.Handle {
	out := make([]shim.Handle, len(tensors))
	for i, t := range tensors {
		out[i] = t.pointer()
	}
	return out
}
