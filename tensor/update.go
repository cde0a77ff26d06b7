package tensor

import "github.com/gridface/gridface/tensor/internal/shim"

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

func (s *Scope) beginUpdate(weights []Tensor, states ...[]Tensor) {
	s.enter()
	for _, state := range states {
		if len(state) != len(weights) {
			Fail("tensor: %d weights have %d optimiser states", len(weights), len(state))
		}
	}
	generation.Add(1)
}

func pointers(tensors []Tensor) []shim.Handle {
	out := make([]shim.Handle, len(tensors))
	for i, t := range tensors {
		out[i] = t.pointer()
	}
	return out
}
