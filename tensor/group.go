package tensor

import "github.com/gridface/gridface/tensor/internal/c10d"

// Store is a connection to the table through which processes find each other.
type Store = c10d.Store

// OpenStore connects to it. With a listening socket, and not -1, it also serves the table.
var OpenStore = c10d.OpenStore

// HasNCCL reports whether GPUs exchange tensors directly, and not through the host.
var HasNCCL = c10d.HasNCCL

// Group is the processes of one job. All must make the same calls in the same order.
type Group struct{ c10d.Group }

// NewGroup listens on a network interface, or for "" at an address.
func NewGroup(store Store, rank, size int, network, address string, device Device) (Group, error) {
	group, err := c10d.NewGroup(store, rank, size, network, address, int(device))
	return Group{group}, err
}

// Sum adds t over the processes, outside autograd.
func (g Group) Sum(s *Scope, t Tensor) Tensor {
	return s.With(Inference, func(s *Scope) Tensor {
		total := t.Times(s, 1)
		must(g.Group.Sum(total.pointer()))
		return total
	})
}

// Reducer sums the gradients of some weights over a group, until Close. A nil one does nothing.
type Reducer struct{ c c10d.Reducer }

// NewReducer takes trainable weights, in the order of their use.
func (g Group) NewReducer(s *Scope, weights []Tensor) *Reducer {
	s.enter()
	reducer, err := g.Group.NewReducer(pointers(weights))
	must(err)
	return &Reducer{reducer}
}

// Backward is a step's last backward pass. Gradients travel while it runs.
func (r *Reducer) Backward(s *Scope, loss Tensor) {
	if r == nil {
		loss.Backward(s)
		return
	}
	r.c.Arm()
	loss.Backward(s)
	must(r.c.Finish())
}

// Close lets go of the weights.
func (r *Reducer) Close() {
	if r != nil {
		r.c.Free()
	}
}
