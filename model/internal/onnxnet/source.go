package onnxnet

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/model/internal/onnxtensor"
	"github.com/gridface/gridface/tensor"
)

const (
	oldestOpset, newestOpset = 7, 25
	mostNodes                = 100_000
	mostWeights              = 1 << 30 // values
)

// The attributes that an import adds to nodes.
const (
	partAttribute  = "gridface.part" // of a Split
	partsAttribute = "gridface.parts"
	batchAttribute = "gridface.batch" // of a Reshape, in a file for a fixed batch of several faces
)

// source is an ONNX file, cut down to the nodes that its first output needs, each with one output.
type source struct {
	opset        int
	nodes        []*onnxpb.NodeProto
	initializers map[string]*onnxpb.TensorProto
	input        string
	inputShape   []int // with 0 for a free size
	output       string
}

func readSource(content []byte) (*source, error) {
	var model onnxpb.ModelProto
	if err := proto.Unmarshal(content, &model); err != nil || len(model.GetGraph().GetOutput()) == 0 {
		return nil, errors.New("the file is truncated or damaged, or is not an ONNX model")
	}
	graph := model.GetGraph()
	if len(graph.GetNode()) > mostNodes {
		return nil, fmt.Errorf("it has more than the limit of %d nodes", mostNodes)
	}
	src := &source{opset: opsetOf(&model), initializers: map[string]*onnxpb.TensorProto{}, output: graph.GetOutput()[0].GetName()}
	if src.opset < oldestOpset || src.opset > newestOpset {
		return nil, fmt.Errorf("its opset is %d, and %d to %d are supported: convert it with onnx.version_converter", src.opset, oldestOpset, newestOpset)
	}
	for _, t := range graph.GetInitializer() {
		src.initializers[t.GetName()] = t
	}
	if err := src.findInput(graph); err != nil {
		return nil, err
	}
	return src, src.keepNeeded(graph.GetNode())
}

func opsetOf(model *onnxpb.ModelProto) int {
	for _, opset := range model.GetOpsetImport() {
		if isStandard(opset.GetDomain()) {
			return int(opset.GetVersion())
		}
	}
	return 0
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

// findInput passes over the weights, which old files also list as inputs.
func (src *source) findInput(graph *onnxpb.GraphProto) error {
	inputs := slices.DeleteFunc(slices.Clone(graph.GetInput()), func(in *onnxpb.ValueInfoProto) bool { return src.initializers[in.GetName()] != nil })
	if len(inputs) != 1 {
		return fmt.Errorf("it has %d inputs, and a face model has one", len(inputs))
	}
	src.input = inputs[0].GetName()
	for _, axis := range inputs[0].GetType().GetTensorType().GetShape().GetDim() {
		src.inputShape = append(src.inputShape, int(max(axis.GetDimValue(), 0)))
	}
	if len(src.inputShape) == 0 {
		src.inputShape = []int{0, 3, 0, 0}
	}
	if len(src.inputShape) != 4 || src.inputShape[1] != 3 && src.inputShape[3] != 3 {
		return fmt.Errorf("its input has shape %v, and not that of colour images", src.inputShape)
	}
	return nil
}

func (src *source) hasChannelsLast() bool { return src.inputShape[1] != 3 }

// size is the one that the file states, or else the given one.
func (src *source) size(given *config.Input) (config.Input, error) {
	stated := config.Input{Height: src.inputShape[2], Width: src.inputShape[3]}
	if src.hasChannelsLast() {
		stated = config.Input{Height: src.inputShape[1], Width: src.inputShape[2]}
	}
	isFree := stated.Width == 0 || stated.Height == 0
	switch {
	case isFree && given == nil:
		return stated, errors.New("it takes faces of any size: name the one that it was trained on with --input-size WxH")
	case isFree:
		return *given, nil
	case given != nil && *given != stated:
		return stated, fmt.Errorf("it takes faces of %dx%d: leave --input-size out", stated.Width, stated.Height)
	case max(stated.Width, stated.Height) > 1024:
		return stated, fmt.Errorf("it takes images of %dx%d, which is too large for a face", stated.Width, stated.Height)
	}
	return stated, nil
}

// keepNeeded walks back from the output. It names every operator on the way that is not supported.
func (src *source) keepNeeded(nodes []*onnxpb.NodeProto) error {
	needed := map[string]bool{src.output: true}
	unknown := map[string]bool{}
	for _, node := range slices.Backward(nodes) {
		for part, output := range node.GetOutput() {
			if !needed[output] || output == "" {
				continue
			}
			switch op := node.GetOpType(); {
			case !isStandard(node.GetDomain()):
				unknown[node.GetDomain()+"."+op] = true
			case op == "Constant":
				src.initializers[output] = constantOf(node)
			case operators[op] == nil:
				unknown[op] = true
			case part > 0 && op != "Split":
				unknown[fmt.Sprintf("%s (its output %d)", op, part+1)] = true
			default:
				src.nodes = append(src.nodes, src.withOneOutput(node, part))
			}
			for _, input := range node.GetInput() {
				needed[input] = true
			}
		}
	}
	slices.Reverse(src.nodes)
	if len(unknown) > 0 {
		return fmt.Errorf("it uses operators that are not supported: %s", strings.Join(slices.Sorted(maps.Keys(unknown)), ", "))
	}
	return nil
}

func (src *source) withOneOutput(node *onnxpb.NodeProto, part int) *onnxpb.NodeProto {
	one := &onnxpb.NodeProto{
		OpType: node.OpType, Name: node.Name, Input: slices.Clone(node.GetInput()), Output: []string{node.GetOutput()[part]},
		Attribute: slices.Clone(node.GetAttribute()),
	}
	add := func(name string, value int) {
		one.Attribute = append(one.Attribute, &onnxpb.AttributeProto{Name: &name, I: new(int64(value))})
	}
	switch batch := src.inputShape[0]; {
	case node.GetOpType() == "Split":
		add(partAttribute, part)
		add(partsAttribute, len(node.GetOutput()))
	case node.GetOpType() == "Reshape" && batch > 1:
		add(batchAttribute, batch)
	}
	return one
}

// constantOf is the value of a Constant node, in whichever attribute it stands.
func constantOf(node *onnxpb.NodeProto) *onnxpb.TensorProto {
	floats, ints := int32(onnxpb.TensorProto_FLOAT), int32(onnxpb.TensorProto_INT64)
	for _, a := range node.GetAttribute() {
		switch a.GetName() {
		case "value":
			return a.GetT()
		case "value_float":
			return onnxtensor.Encode("", tensor.FloatArray([]float32{a.GetF()}))
		case "value_int":
			return onnxtensor.Encode("", intArray([]int{int(a.GetI())}))
		case "value_floats":
			return &onnxpb.TensorProto{DataType: &floats, Dims: []int64{int64(len(a.GetFloats()))}, FloatData: a.GetFloats()}
		case "value_ints":
			return &onnxpb.TensorProto{DataType: &ints, Dims: []int64{int64(len(a.GetInts()))}, Int64Data: a.GetInts()}
		}
	}
	return nil
}
