// Package onnx translates a traced graph into an ONNX model of opset 17.
package onnx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/model/internal/onnxtensor"
	"github.com/gridface/gridface/tensor"
)

const inputName, outputName = "faces", "embeddings"

// Signature describes a model's one input and one output. An axis is a size, or the name of a free one.
type Signature struct {
	Input, Output         []any
	MetadataKey, Metadata string
}

// inputShape is what Reshape takes to leave the input as it is, if only its batch is free.
func (s Signature) inputShape() (shape []int64, isFixed bool) {
	shape = []int64{0}
	for _, axis := range s.Input[1:] {
		size, isFixed := axis.(int)
		if !isFixed {
			return nil, false
		}
		shape = append(shape, int64(size))
	}
	return shape, true
}

// converter works back from the output, so that a module's checks on its input are left behind.
type converter struct {
	graph        tensor.Graph
	producers    map[int]*tensor.Node
	names        map[int]string
	nodes        []*onnxpb.NodeProto
	initializers []*onnxpb.TensorProto
	count        int
	err          error
}

// Convert returns the model's bytes, or an error that names an operator that it cannot translate.
func Convert(graph tensor.Graph, signature Signature) ([]byte, error) {
	c := &converter{graph: graph, producers: map[int]*tensor.Node{}, names: map[int]string{}}
	// These two change nothing. Their names tell insightface's loader that the model takes levels of 0–255.
	c.names[graph.Input] = c.emit("Mul", c.emit("Sub", inputName, c.float(0)), c.float(1))
	if shape, isFixed := signature.inputShape(); isFixed { // OpenCV would run faces of another size without a word
		c.names[graph.Input] = c.emit("Reshape", c.names[graph.Input], c.vector(shape...))
	}
	c.producers[graph.Input] = &tensor.Node{Shape: make([]int, len(signature.Input)), DType: tensor.Float32}
	lastUse := map[int]int{graph.Output: len(graph.Nodes)}
	for i, node := range graph.Nodes {
		for _, output := range node.Outputs {
			c.producers[output] = &graph.Nodes[i]
		}
		for _, input := range node.Inputs {
			lastUse[input] = max(lastUse[input], i)
		}
	}
	for i, node := range graph.Nodes {
		if isInPlace(node.Op) && (lastUse[node.Inputs[0]] > i || len(node.Outputs) != 1 || lastUse[node.Outputs[0]] == 0) {
			return nil, fmt.Errorf("ONNX cannot express %s, which changes a tensor that is still in use; export TorchScript instead", node.Op)
		}
	}
	result := c.value(graph.Output)
	if c.err != nil {
		return nil, c.err
	}
	c.nodes = append(c.nodes, &onnxpb.NodeProto{Name: new(outputName), OpType: new("Identity"), Input: []string{result}, Output: []string{outputName}})
	model := modelProto(c.nodes, c.initializers, signature)
	if proto.Size(model) > math.MaxInt32 {
		return nil, errors.New("the model is larger than the 2 GiB that an ONNX file can hold; export TorchScript instead")
	}
	return proto.Marshal(model)
}

func isInPlace(op string) bool { return strings.HasSuffix(op, "_") && !strings.HasSuffix(op, "__") }

// value translates whatever a value needs, once, and returns its name. None has the empty name.
func (c *converter) value(id int) string {
	if name, done := c.names[id]; done {
		return name
	}
	node := c.producers[id]
	if node == nil {
		c.err = errors.New("ONNX cannot express a module that changes its own attributes; export TorchScript instead")
		return ""
	}
	name := call{c, node}.translate()
	c.names[id] = name
	return name
}

func (c *converter) fresh() string {
	c.count++
	return fmt.Sprint("v", c.count)
}

// emit adds a node. Its arguments are the names of inputs, and attributes.
func (c *converter) emit(op string, arguments ...any) string {
	var inputs []string
	var attributes []*onnxpb.AttributeProto
	for _, argument := range arguments {
		if name, isInput := argument.(string); isInput {
			inputs = append(inputs, name)
		} else {
			attributes = append(attributes, argument.(attribute).proto())
		}
	}
	for len(inputs) > 0 && inputs[len(inputs)-1] == "" {
		inputs = inputs[:len(inputs)-1]
	}
	output := c.fresh()
	c.nodes = append(c.nodes, &onnxpb.NodeProto{Name: new(op + "_" + output), OpType: &op, Input: inputs, Output: []string{output}, Attribute: attributes})
	return output
}

func (c *converter) constant(a tensor.Array) string {
	name := c.fresh()
	c.initializers = append(c.initializers, onnxtensor.Encode(name, a))
	return name
}

func intArray(values []int64, shape ...int) tensor.Array {
	bytes, _ := binary.Append(nil, binary.LittleEndian, values) // a fixed-size type cannot fail
	return tensor.Array{DType: tensor.Int64, Shape: shape, Bytes: bytes}
}

func (c *converter) vector(values ...int64) string { return c.constant(intArray(values, len(values))) }
func (c *converter) index(value int64) string      { return c.constant(intArray([]int64{value})) }
func (c *converter) float(value float64) string {
	return c.constant(tensor.FloatArray([]float32{float32(value)}))
}

// call is one node being translated.
type call struct {
	*converter
	*tensor.Node
}

func (c call) unsupported(detail string) string {
	if c.err == nil {
		c.err = fmt.Errorf("there is no ONNX translation of the operator %s%s; export TorchScript instead", c.Op, detail)
	}
	return ""
}

func (c call) argument(i int) *tensor.Node {
	if i >= len(c.Inputs) || c.producers[c.Inputs[i]] == nil {
		return &tensor.Node{Op: "prim::Constant"}
	}
	return c.producers[c.Inputs[i]]
}

func (c call) in(i int) string {
	if i >= len(c.Inputs) {
		return ""
	}
	return c.value(c.Inputs[i])
}

// rank is that of the first argument.
func (c call) rank() int64 { return int64(len(c.argument(0).Shape)) }

// fixed is an argument that must not depend on the input.
func (c call) fixed(i int) *tensor.Node {
	node := c.argument(i)
	if node.Op != "prim::Constant" {
		c.unsupported(fmt.Sprintf(" with a computed argument %d", i+1))
	}
	return node
}

func (c call) ints(i int) []int64 { return c.fixed(i).Ints }

// intOr reads an integer or a boolean that may be None.
func (c call) intOr(i int, absent int64) int64 {
	if values := c.ints(i); len(values) > 0 {
		return values[0]
	}
	return absent
}

func (c call) number(i int) float64 {
	if value := c.fixed(i).Float; value != nil {
		return *value
	}
	return float64(c.intOr(i, 0))
}

func (c call) axis(i int) int64 { return (c.intOr(i, 0) + c.rank()) % max(c.rank(), 1) }

// as gives an argument, be it a tensor or a number, the element type that PyTorch promoted it to.
func (c call) as(i int, dtype tensor.DType) string {
	node := c.argument(i)
	switch {
	case node.Shape != nil && node.DType == dtype:
		return c.in(i)
	case node.Shape == nil && node.Op == "prim::Constant" && dtype == tensor.Float32:
		if node.Float == nil && node.Ints == nil {
			return ""
		}
		return c.float(c.number(i))
	}
	return c.emit("Cast", c.in(i), attribute{"to", int64(onnxtensor.ElementTypes[dtype])})
}

// resultType treats Python's integers as int64 tensors.
func (c call) resultType() tensor.DType {
	if c.Shape == nil {
		return tensor.Int64
	}
	return c.DType
}

func (c call) operand(i int) string { return c.as(i, c.resultType()) }

// sizes is a list of integers, which may be computed.
func (c call) sizes(i int) string {
	if c.argument(i).Op == "prim::Constant" {
		return c.vector(c.ints(i)...)
	}
	return c.in(i)
}
