package onnxnet

import (
	"encoding/binary"
	"maps"
	"runtime"

	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/tensor"
)

// operator computes a node's one output.
type operator func(c call) value

// operators has each under its name in ONNX.
var operators = map[string]operator{}

func init() {
	for _, family := range []map[string]operator{arithmetic, layers, rearrangements} {
		maps.Copy(operators, family)
	}
}

// call is a node with its inputs. One that it lacks has an absent tensor.
type call struct {
	*onnxpb.NodeProto
	s      *tensor.Scope
	opset  int
	inputs []value
	faces  tensor.Tensor // the graph's input, whose first axis is the batch
	// readFixed fetches a fixed input that has no copy on the host yet. It is nil once a graph has been imported.
	readFixed func(input int) *tensor.Array
}

// run names the node in any failure. Operators index their arguments freely, so a malformed node ends here too.
func (c call) run() (result value) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case runtime.Error:
			tensor.Fail("the %s node %q is malformed: %v", c.GetOpType(), c.GetName(), cause)
		case error:
			tensor.Fail("the %s node %q: %w", c.GetOpType(), c.GetName(), cause)
		default:
			panic(cause)
		}
	}()
	return operators[c.GetOpType()](c)
}

func (c call) has(input int) bool { return input < len(c.inputs) && c.inputs[input].tensor.Defined() }

// weight is an input that must not depend on the faces. It may be absent.
func (c call) weight(input int) tensor.Tensor {
	if !c.has(input) {
		return tensor.Tensor{}
	}
	if c.inputs[input].form != fixed {
		tensor.Fail("its input %d depends on the face, which is not supported", input+1)
	}
	return c.inputs[input].tensor
}

func (c call) array(input int) *tensor.Array {
	c.weight(input)
	if host := c.inputs[input].host; host != nil {
		return host
	}
	return c.readFixed(input)
}

func (c call) number(input int) float64 { return numbersOf(*c.array(input))[0] }

// list reads integers that older opsets have as an attribute, and newer ones as an input. It is nil for neither.
func (c call) list(name string, input int) []int {
	if !c.has(input) {
		return c.ints(name)
	}
	return intsOf(*c.array(input))
}

func (c call) attribute(name string) *onnxpb.AttributeProto { return attributeOf(c.NodeProto, name) }

func attributeOf(node *onnxpb.NodeProto, name string) *onnxpb.AttributeProto {
	for _, a := range node.GetAttribute() {
		if a.GetName() == name {
			return a
		}
	}
	return nil
}

func (c call) ints(name string) (values []int) {
	for _, v := range c.attribute(name).GetInts() {
		values = append(values, int(v))
	}
	return values
}

func (c call) intOr(name string, absent int) int {
	if a := c.attribute(name); a != nil {
		return int(a.GetI())
	}
	return absent
}

func (c call) floatOr(name string, absent float64) float64 {
	if a := c.attribute(name); a != nil {
		return float64(a.GetF())
	}
	return absent
}

func (c call) text(name string) string { return string(c.attribute(name).GetS()) }

// constant makes a fixed value. Only an import does, as it folds all of those.
func (c call) constant(a tensor.Array) value { return value{tensor: c.s.FromArray(a), host: &a} }

func intArray(values []int, shape ...int) tensor.Array {
	a := tensor.Array{DType: tensor.Int64, Shape: shape}
	for _, v := range values {
		a.Bytes = binary.LittleEndian.AppendUint64(a.Bytes, uint64(v))
	}
	return a
}
