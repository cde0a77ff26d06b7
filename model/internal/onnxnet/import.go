// Package onnxnet runs the graph of an ONNX model as a layer of our own, which can be trained and exported like any other.
package onnxnet

import (
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/model/internal/onnxtensor"
	"github.com/gridface/gridface/tensor"
)

// Imported is an ONNX model in the form that New takes.
type Imported struct {
	// Graph is an ONNX model in which every node depends on the faces and has one output. Each use of a weight has
	// an initializer of its own, with its role as the doc string and without data. Model files store it.
	Graph    []byte
	Weights  map[string]tensor.Array
	Input    config.Input
	Features int
	// TakesLevels says that the graph itself scales pixels from 0–255, as those from MXNet do.
	TakesLevels bool
}

// The roles of weights.
const (
	parameterRole = "parameter"
	statisticRole = "statistic"
)

const inputName = "faces"

// Import reads a model, whose external data is in folder. The size is needed if the file leaves it free.
func Import(content []byte, folder string, size *config.Input) (imported *Imported, err error) {
	src, err := readSource(content)
	if err != nil {
		return nil, err
	}
	imported = &Imported{Weights: map[string]tensor.Array{}}
	if imported.Input, err = src.size(size); err != nil {
		return nil, err
	}
	im := importer{source: src, folder: folder, result: imported, edges: map[string]edge{}}
	if err := tensor.Run(tensor.CPU, tensor.Inference, im.run); err != nil {
		return nil, err
	}
	imported.Graph, err = proto.Marshal(&onnxpb.ModelProto{OpsetImport: []*onnxpb.OperatorSetIdProto{{Version: new(int64(src.opset))}}, Graph: &im.graph})
	return imported, err
}

// importer runs the source once, on white faces. What does not depend on them is folded, and the rest is kept.
type importer struct {
	*source
	folder           string
	result           *Imported
	graph            onnxpb.GraphProto
	edges            map[string]edge // by the source's names
	faces            tensor.Tensor
	values           int // in all the weights and constants so far
	isPastFirstLayer bool
}

// edge is a value, and if it depends on the faces its name in the graph that is kept.
type edge struct {
	value
	name string
}

func (im *importer) run(s *tensor.Scope) {
	size := im.result.Input
	im.faces = s.Zeros(2, 3, size.Height, size.Width).Plus(s, 255)
	im.edges[im.input] = edge{value{tensor: im.faces, form: merged}, inputName}
	if im.hasChannelsLast() {
		order := &onnxpb.AttributeProto{Name: new("perm"), Ints: []int64{0, 2, 3, 1}}
		im.add(s, &onnxpb.NodeProto{OpType: new("Transpose"), Input: []string{im.input}, Output: []string{im.input}, Attribute: []*onnxpb.AttributeProto{order}})
	}
	for _, node := range im.nodes {
		im.add(s, node)
	}
	output := im.edge(s, im.output)
	shape := output.shape()
	im.result.Features = tensor.Elements(shape)
	if output.form == fixed || len(shape) == 0 || slices.Max(shape) != im.result.Features {
		tensor.Fail("it gives shape %v for a face, and not one vector", shape)
	}
	im.graph.Output = []*onnxpb.ValueInfoProto{{Name: &output.name}}
}

func (im *importer) edge(s *tensor.Scope, name string) edge {
	if known, found := im.edges[name]; found || name == "" {
		return known
	}
	initializer := im.initializers[name]
	if initializer == nil {
		tensor.Fail("the file is damaged: nothing before its use gives %q", name)
	}
	must(loadExternal(initializer, im.folder))
	array := mustDecode(initializer)
	im.count(array.Shape)
	im.edges[name] = edge{value: value{tensor: s.FromArray(array)}}
	return im.edges[name]
}

func (im *importer) count(shape []int) {
	const timesCounted = 3 // a weight as it is read, folded and kept
	im.values += tensor.Elements(shape)
	if im.values > timesCounted*mostWeights {
		tensor.Fail("its weights are past the limit of %d values", mostWeights)
	}
}

func (im *importer) add(s *tensor.Scope, node *onnxpb.NodeProto) {
	c := call{NodeProto: node, s: s, opset: im.opset, faces: im.faces}
	for _, name := range node.GetInput() {
		c.inputs = append(c.inputs, im.edge(s, name).value)
	}
	isRead := make([]bool, len(c.inputs))
	c.readFixed = func(input int) *tensor.Array {
		isRead[input] = true
		return new(c.inputs[input].tensor.Array(s))
	}
	result := c.run()
	result.host = nil // so that each reader is noticed
	output := node.GetOutput()[0]
	switch {
	case result.form == fixed:
		im.count(result.shape())
		im.edges[output] = edge{value: result}
	case result == c.inputs[0]:
		im.edges[output] = im.edges[node.GetInput()[0]]
	default:
		im.noteScale(c)
		im.edges[output] = edge{result, im.keep(c, isRead)}
	}
}

// noteScale looks at what the first layer makes of white.
func (im *importer) noteScale(c call) {
	const largestScaled = 10
	if !im.isPastFirstLayer && slices.Contains([]string{"Conv", "MatMul", "Gemm"}, c.GetOpType()) {
		im.isPastFirstLayer = true
		im.result.TakesLevels = c.x().Abs(c.s).Reshape(c.s, -1).Max(c.s, 0).Float(c.s) < largestScaled
	}
}

// keep adds a node to the graph, and returns the name of its output.
func (im *importer) keep(c call, isRead []bool) string {
	name := fmt.Sprint("n", len(im.graph.Node))
	kept := &onnxpb.NodeProto{OpType: c.OpType, Name: c.Name, Attribute: c.Attribute, Output: []string{name}}
	for i, input := range c.inputs {
		inputName := im.edges[c.GetInput()[i]].name
		if c.has(i) && input.form == fixed {
			inputName = fmt.Sprint(name, "_", i)
			im.keepFixed(c, i, inputName, isRead[i])
		}
		kept.Input = append(kept.Input, inputName)
	}
	im.graph.Node = append(im.graph.Node, kept)
	return name
}

func (im *importer) keepFixed(c call, input int, name string, isRead bool) {
	im.count(c.inputs[input].shape())
	array := c.inputs[input].tensor.Array(c.s)
	const variance = 4
	if c.GetOpType() == "BatchNormalization" && input == variance { // our batch norm has one epsilon
		array = tensor.FloatArray(floatsOf(array, c.floatOr("epsilon", tensor.NormEpsilon)-tensor.NormEpsilon), array.Shape...)
	}
	initializer := onnxtensor.Encode(name, array)
	if role := roleOf(c.GetOpType(), input, array); role != "" && !isRead {
		initializer.DocString = &role
		initializer.RawData = nil
		im.result.Weights[name] = array
	}
	im.graph.Initializer = append(im.graph.Initializer, initializer)
}

// roleOf is empty for a constant.
func roleOf(op string, input int, array tensor.Array) string {
	const mean, colours = 3, 3
	switch {
	case array.DType != tensor.Float32:
		return ""
	case op == "BatchNormalization" && input >= mean:
		return statisticRole
	case slices.Contains([]string{"Conv", "Gemm", "MatMul", "PRelu", "BatchNormalization", "InstanceNormalization", "LayerNormalization"}, op):
		return parameterRole
	case slices.Contains([]string{"Add", "Mul", "Concat"}, op) && tensor.Elements(array.Shape) > colours && !isMask(array):
		return parameterRole
	}
	return ""
}

func isMask(array tensor.Array) bool {
	return slices.ContainsFunc(numbersOf(array), func(v float64) bool { return math.Abs(v) >= 100 })
}
