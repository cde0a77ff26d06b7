// Package nn holds layers, which follow PyTorch's initialisation and parameter names.
package nn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gridface/gridface/tensor"
)

// Weights owns the long-lived tensors of some layers, until Close.
type Weights struct {
	Stored    []tensor.Named // parameters and running statistics, in the order of their making
	Constants []tensor.Named // follow from the architecture, so files omit them
	Scripts   map[string]*tensor.Script
	cleanups  []func()
}

// Parameters lists what gradients can train under a top-level name.
func (w *Weights) Parameters(module string) (found []tensor.Named) {
	for _, t := range w.Stored {
		if !t.Buffer && strings.HasPrefix(t.Name, module+".") {
			found = append(found, t)
		}
	}
	return found
}

// Arrays copies the stored tensors into Go memory.
func (w *Weights) Arrays(s *tensor.Scope) map[string]tensor.Array {
	arrays := make(map[string]tensor.Array, len(w.Stored))
	for _, t := range w.Stored {
		arrays[t.Name] = t.Tensor.Array(s)
	}
	return arrays
}

// Assign overwrites every stored tensor from arrays.
func (w *Weights) Assign(s *tensor.Scope, arrays map[string]tensor.Array) {
	for _, t := range w.Stored {
		value := s.FromArray(lookUp(arrays, t.Name, t.Tensor.Shape()))
		t.Tensor.Assign(s, value)
		s.Release(value)
	}
}

// Close frees everything.
func (w *Weights) Close() {
	for _, t := range slices.Concat(w.Stored, w.Constants) {
		t.Tensor.Close()
	}
	for _, script := range w.Scripts {
		script.Close()
	}
	for _, cleanup := range w.cleanups {
		cleanup()
	}
	*w = Weights{}
}

func lookUp(arrays map[string]tensor.Array, name string, shape []int) tensor.Array {
	array, found := arrays[name]
	if !found {
		tensor.Fail("the weight %s is missing", name)
	}
	if !slices.Equal(array.Shape, shape) {
		tensor.Fail("the weight %s has shape %v, where the network needs %v", name, array.Shape, shape)
	}
	return array
}

// Builder makes the tensors of layers under a dotted name.
type Builder struct {
	Scope   *tensor.Scope
	weights *Weights
	prefix  string
	saved   map[string]tensor.Array
}

// Builder returns a builder that adds to w. With saved arrays it takes every value from them, and checks each
// shape before it allocates; with nil it initialises.
func (w *Weights) Builder(s *tensor.Scope, saved map[string]tensor.Array) Builder {
	return Builder{Scope: s, weights: w, saved: saved}
}

// At descends by names or positions.
func (b Builder) At(parts ...any) Builder {
	for _, part := range parts {
		b.prefix += fmt.Sprint(part, ".")
	}
	return b
}

// Init makes the first value of a tensor.
type Init func(s *tensor.Scope, shape []int) tensor.Tensor

// Filled starts every element at value.
func Filled(value float64) Init {
	return func(s *tensor.Scope, shape []int) tensor.Tensor { return s.Zeros(shape...).Plus(s, value) }
}

// Uniform draws from [-bound, bound).
func Uniform(bound float64) Init {
	return func(s *tensor.Scope, shape []int) tensor.Tensor { return s.Uniform(bound, shape...) }
}

// Normal draws around zero.
func Normal(deviation float64) Init {
	return func(s *tensor.Scope, shape []int) tensor.Tensor { return s.Normal(shape...).Times(s, deviation) }
}

// Parameter makes a tensor that gradients can train.
func (b Builder) Parameter(name string, init Init, shape ...int) tensor.Tensor {
	return b.store(name, init, shape, false)
}

// Buffer makes a tensor that is saved but not trained.
func (b Builder) Buffer(name string, init Init, shape ...int) tensor.Tensor {
	return b.store(name, init, shape, true)
}

func (b Builder) store(name string, init Init, shape []int, buffer bool) (t tensor.Tensor) {
	name = b.prefix + name
	b.Scope.In(tensor.Inference, func(s *tensor.Scope) {
		if b.saved == nil {
			t = s.OnHost(func(s *tensor.Scope) tensor.Tensor { return init(s, shape) })
		} else {
			t = s.FromArray(lookUp(b.saved, name, shape)).To(s, tensor.Float32)
		}
		if len(shape) == 4 {
			t = t.ChannelsLast(s)
		}
		t = t.Keep(s)
	})
	b.weights.Stored = append(b.weights.Stored, tensor.Named{Name: name, Tensor: t, Buffer: buffer})
	return t
}

// Constant makes a tensor that never changes. Exports carry it as a buffer, so that it moves between devices.
func (b Builder) Constant(name string, values []float32, shape ...int) tensor.Tensor {
	t := b.Scope.Floats(values, shape...).Keep(b.Scope)
	b.weights.Constants = append(b.weights.Constants, tensor.Named{Name: b.prefix + name, Tensor: t, Buffer: true})
	return t
}

// Script loads a TorchScript module as a layer whose weights are trained and saved like any others.
func (b Builder) Script(archive []byte) Layer {
	s, script := b.Scope, tensor.LoadScript(b.Scope, archive)
	b.weights.Scripts = map[string]*tensor.Script{strings.TrimSuffix(b.prefix, "."): script}
	for _, t := range script.Tensors(s) {
		t.Name, t.Tensor = b.prefix+t.Name, t.Tensor.Keep(s)
		b.weights.Stored = append(b.weights.Stored, t)
		if b.saved != nil {
			t.Tensor.Assign(s, s.FromArray(lookUp(b.saved, t.Name, t.Tensor.Shape())))
		}
	}
	return script
}

// Identity lists the rows×columns matrix with ones on its diagonal.
func Identity(rows, columns int) []float32 {
	values := make([]float32, rows*columns)
	for i := range min(rows, columns) {
		values[i*columns+i] = 1
	}
	return values
}
