package tensor

import (
	"encoding/json"

	"github.com/sugarme/gotch/libtch"

	"github.com/gridface/gridface/tensor/internal/shim"
)

// Script is a TorchScript module from one tensor to one tensor. It outlives scopes, until Close.
type Script struct {
	module   *shim.Script
	fixed    *Script // for inference
	fixedFor *WeightsVersion
}

// Named is a tensor of a module.
type Named struct {
	Name   string
	Tensor Tensor
	Buffer bool // not learned by gradient
}

// LoadScript opens a TorchScript archive on the scope's device. An archive is code, and loading may run it.
func LoadScript(s *Scope, archive []byte) *Script {
	s.enter()
	module, err := shim.LoadScript(archive, int(s.device))
	must(err)
	return &Script{module: &module}
}

// Close frees the module. It accepts nil.
func (m *Script) Close() {
	if m != nil && m.module != nil {
		m.module.Free()
		m.fixed.Close()
		*m = Script{}
	}
}

func (m *Script) open(s *Scope) shim.Script {
	s.enter()
	if m.module == nil {
		Fail("tensor: a TorchScript module was used after it was closed")
	}
	return *m.module
}

// Tensors lists the module's own parameters and buffers: assigning to them changes the module.
func (m *Script) Tensors(s *Scope) (all []Named) {
	for _, buffers := range []bool{false, true} {
		for i := 0; ; i++ {
			name, handle, err := m.open(s).Tensor(buffers, i)
			must(err)
			if handle == nil {
				break
			}
			all = append(all, Named{name, s.own(libtch.Ctensor(handle)), buffers})
		}
	}
	return all
}

// Forward runs the module, in training mode if the scope is.
func (m *Script) Forward(s *Scope, x Tensor) Tensor {
	return s.shimOp(func() (shim.Handle, error) { return m.forInference(s).Forward(x.pointer(), s.mode.Training) })
}

// Trace records what forward does to example as a new module, which holds the tensors and modules that forward uses.
func Trace(s *Scope, example Tensor, tensors []Named, scripts map[string]*Script, forward func(*Scope, Tensor) Tensor) *Script {
	s.enter()
	module, err := shim.NewScript()
	must(err)
	traced, done := &Script{module: &module}, false
	defer func() {
		if !done {
			traced.Close()
		}
	}()
	for _, t := range tensors {
		must(module.AddTensor(t.Name, t.Tensor.pointer(), t.Buffer))
	}
	for name, child := range scripts {
		must(module.AddScript(name, child.open(s)))
	}
	s.In(Inference, func(s *Scope) {
		s.tracing = true
		var cause any
		err := module.Trace(example.pointer(), func(input shim.Handle) shim.Handle {
			defer func() { cause = recover() }() // a panic must not unwind through C++
			return forward(s, s.own(libtch.Ctensor(input))).pointer()
		})
		if cause != nil {
			panic(cause)
		}
		must(err)
	})
	done = true
	return traced
}

// Archive is the module as a TorchScript file, with one extra text file inside.
func (m *Script) Archive(s *Scope, extraName, extra string) []byte {
	archive, err := m.open(s).Save(extraName, extra)
	must(err)
	return archive
}

// Graph is a module as a flat list of operators in running order. Values are numbered.
type Graph struct {
	Input, Output int
	Nodes         []Node
	Constants     []Array
}

// Node is one operator, with what its single output held when the example ran.
type Node struct {
	Op              string // as aten::conv2d
	Inputs, Outputs []int
	Shape           []int    // of a tensor; nil for anything else
	DType           DType    // of a tensor
	Ints            []int64  // an integer, a boolean or a list of integers
	Float           *float64 `json:",string"`
	Constant        *int     // the place of a constant tensor in Graph.Constants
}

// Graph freezes the module, which inlines its calls and folds its constants, and lists the result.
func (m *Script) Graph(s *Scope, example Tensor) (graph Graph) {
	s.In(Inference, func(s *Scope) {
		text, handles, err := m.open(s).Graph(example.pointer())
		must(err)
		constants := make([]Tensor, len(handles))
		for i, handle := range handles {
			constants[i] = s.own(libtch.Ctensor(handle))
		}
		if err := json.Unmarshal([]byte(text), &graph); err != nil {
			Fail("reading the traced graph: %w", err)
		}
		for _, constant := range constants {
			graph.Constants = append(graph.Constants, constant.Array(s))
		}
	})
	return graph
}
