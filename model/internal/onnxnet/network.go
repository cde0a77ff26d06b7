package onnxnet

import (
	"google.golang.org/protobuf/proto"

	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// network runs an imported graph. Its values have numbered slots: 0 is for an absent one, and 1 for the faces.
type network struct {
	opset  int
	fixed  []value // by slot; the others are absent
	steps  []step
	output int
}

const facesSlot = 1

type step struct {
	node     *onnxpb.NodeProto
	inputs   []int
	output   int
	lastUses []int // the slots that no later step reads
	// folded does the work of this step and of some that follow it, in inference.
	folded      nn.Layer
	foldedSteps int
}

// New builds the layer of an Imported graph. The builder has its weights.
func New(b nn.Builder, graph []byte) nn.Layer {
	var model onnxpb.ModelProto
	if proto.Unmarshal(graph, &model) != nil || len(model.GetGraph().GetOutput()) != 1 {
		tensor.Fail("the file is damaged: it has no ONNX graph")
	}
	n := &network{opset: opsetOf(&model), fixed: make([]value, facesSlot+1)}
	slots := map[string]int{inputName: facesSlot}
	newSlot := func(name string, v value) int {
		slots[name] = len(n.fixed)
		n.fixed = append(n.fixed, v)
		return slots[name]
	}
	for _, initializer := range model.GetGraph().GetInitializer() {
		newSlot(initializer.GetName(), newFixed(b, initializer))
	}
	for _, node := range model.GetGraph().GetNode() {
		if operators[node.GetOpType()] == nil || len(node.GetOutput()) != 1 {
			tensor.Fail("its ONNX graph has a node %s that this version cannot run: upgrade gridface", node.GetOpType())
		}
		st := step{node: node}
		for _, name := range node.GetInput() {
			st.inputs = append(st.inputs, slots[name])
		}
		st.output = newSlot(node.GetOutput()[0], value{})
		n.steps = append(n.steps, st)
	}
	n.output = slots[model.GetGraph().GetOutput()[0].GetName()]
	n.foldConvolutions(b, n.findUses())
	return n
}

func newFixed(b nn.Builder, t *onnxpb.TensorProto) value {
	switch name := t.GetName(); t.GetDocString() {
	case parameterRole:
		return value{tensor: b.Parameter(name, nn.Filled(0), shapeIn(t)...)}
	case statisticRole:
		return value{tensor: b.Buffer(name, nn.Filled(0), shapeIn(t)...)}
	default:
		array := mustDecode(t)
		return value{tensor: b.Constant(name, floatsOf(array, 0), array.Shape...), host: &array}
	}
}

// findUses fills in lastUses, and counts each slot's readers.
func (n *network) findUses() (readers map[int]int) {
	readers = map[int]int{n.output: 1}
	for i := len(n.steps) - 1; i >= 0; i-- {
		for _, slot := range n.steps[i].inputs {
			if readers[slot] == 0 {
				n.steps[i].lastUses = append(n.steps[i].lastUses, slot)
			}
			readers[slot]++
		}
	}
	return readers
}

func (n *network) call(s *tensor.Scope, st step, values []value) call {
	c := call{NodeProto: st.node, s: s, opset: n.opset, faces: values[facesSlot].tensor, inputs: make([]value, len(st.inputs))}
	for i, slot := range st.inputs {
		c.inputs[i] = values[slot]
	}
	return c
}

// Forward frees each activation after its last use.
func (n *network) Forward(s *tensor.Scope, faces tensor.Tensor) tensor.Tensor {
	return s.Nested(func(s *tensor.Scope) tensor.Tensor {
		values := append([]value(nil), n.fixed...)
		values[facesSlot] = value{tensor: faces, form: merged}
		holders := map[tensor.Tensor]int{} // a step may give its input back
		for i := 0; i < len(n.steps); i++ {
			st := n.steps[i]
			c := n.call(s, st, values)
			isFolded := st.folded != nil && s.IsFrozen()
			var result value
			s.In(s.Mode(), func(s *tensor.Scope) {
				c.s = s
				if isFolded {
					result = c.inputs[0].byRows(s, func(x tensor.Tensor) tensor.Tensor { return st.folded.Forward(s, x) })
				} else {
					result = c.run()
				}
				s.Return(result.tensor)
			})
			if isFolded {
				i += st.foldedSteps
			}
			values[n.steps[i].output] = result
			holders[result.tensor]++
			for _, slot := range st.lastUses {
				t := values[slot].tensor
				if holders[t]--; holders[t] == 0 {
					s.Release(t)
				}
			}
		}
		output := values[n.output]
		return output.tensor.Reshape(s, -1, tensor.Elements(output.shape()))
	})
}
