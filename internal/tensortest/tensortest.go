// Package tensortest helps to test maths.
package tensortest

import (
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/tensor"
)

// Run calls body in a seeded scope on Device, with a builder. It wants no error, and no tensor left afterwards.
func Run(t rapid.TB, mode tensor.Mode, body func(s *tensor.Scope, b nn.Builder, weights *nn.Weights)) {
	t.Helper()
	RunOn(t, Device, mode, body)
}

// RunOn is Run on another device.
func RunOn(t rapid.TB, device tensor.Device, mode tensor.Mode, body func(s *tensor.Scope, b nn.Builder, weights *nn.Weights)) {
	t.Helper()
	before := tensor.Live()
	var weights nn.Weights
	err := tensor.Run(device, mode, func(s *tensor.Scope) {
		s.Seed(1)
		body(s, weights.Builder(s, nil), &weights)
	})
	weights.Close()
	testkit.OK(t, err)
	if left := tensor.Live() - before; left != 0 {
		t.Fatalf("%d tensors were not freed", left)
	}
}

// OnlyShard holds all classes.
var OnlyShard = &loss.Shard{Sample: 1, Stack: func(s *tensor.Scope, row tensor.Tensor) tensor.Tensor { return row.Detach(s) }}

// Disturb adds noise to every parameter, so that none is at a special value such as zero.
func Disturb(s *tensor.Scope, weights *nn.Weights, deviation float64) {
	for _, w := range weights.Stored {
		if !w.Buffer {
			w.Tensor.Assign(s, w.Tensor.Detach(s).Add(s, s.Normal(w.Tensor.Shape()...).Times(s, deviation)))
		}
	}
}

// CheckGradient compares the gradient of a scalar function with central differences of the given step.
func CheckGradient(t rapid.TB, s *tensor.Scope, at tensor.Tensor, step, tolerance float64, f func(x tensor.Tensor) tensor.Tensor) {
	t.Helper()
	values := at.Floats(s)
	shape := at.Shape()
	x := s.Floats(values, shape...)
	x.SetTrainable(s, true)
	f(x).Backward(s)
	gradient := x.Grad(s).Floats(s)
	differences := make([]float32, len(values))
	largest := 0.0
	for i := range values {
		moved := func(by float64) float64 {
			shifted := slices.Clone(values)
			shifted[i] += float32(by)
			return f(s.Floats(shifted, shape...)).Float(s)
		}
		differences[i] = float32((moved(step) - moved(-step)) / (2 * step))
		largest = max(largest, math.Abs(float64(differences[i])))
	}
	if largest == 0 {
		t.Fatal("the function is flat here, so the check would prove nothing")
	}
	testkit.Near(t, gradient, differences, tolerance*largest)
}
