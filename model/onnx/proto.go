package onnx

import (
	"github.com/gridface/gridface/internal/onnxpb"
)

const irVersion, opset = 8, 17

// attribute holds an int64, a []int64, a float64 or a string.
type attribute struct {
	name  string
	value any
}

func (a attribute) proto() *onnxpb.AttributeProto {
	switch value := a.value.(type) {
	case float64:
		return &onnxpb.AttributeProto{Name: &a.name, Type: onnxpb.AttributeProto_FLOAT.Enum(), F: new(float32(value))}
	case int64:
		return &onnxpb.AttributeProto{Name: &a.name, Type: onnxpb.AttributeProto_INT.Enum(), I: &value}
	case string:
		return &onnxpb.AttributeProto{Name: &a.name, Type: onnxpb.AttributeProto_STRING.Enum(), S: []byte(value)}
	}
	return &onnxpb.AttributeProto{Name: &a.name, Type: onnxpb.AttributeProto_INTS.Enum(), Ints: a.value.([]int64)}
}

// valueInfoProto describes a float32 tensor whose axes are sizes, or the names of free ones.
func valueInfoProto(name string, axes []any) *onnxpb.ValueInfoProto {
	shape := &onnxpb.TensorShapeProto{}
	for _, axis := range axes {
		dimension := &onnxpb.TensorShapeProto_Dimension{}
		switch axis := axis.(type) {
		case int:
			dimension.Value = &onnxpb.TensorShapeProto_Dimension_DimValue{DimValue: int64(axis)}
		case string:
			dimension.Value = &onnxpb.TensorShapeProto_Dimension_DimParam{DimParam: axis}
		}
		shape.Dim = append(shape.Dim, dimension)
	}
	tensorType := &onnxpb.TypeProto_Tensor{ElemType: new(int32(onnxpb.TensorProto_FLOAT)), Shape: shape}
	return &onnxpb.ValueInfoProto{Name: &name, Type: &onnxpb.TypeProto{Value: &onnxpb.TypeProto_TensorType{TensorType: tensorType}}}
}

func modelProto(nodes []*onnxpb.NodeProto, initializers []*onnxpb.TensorProto, s Signature) *onnxpb.ModelProto {
	return &onnxpb.ModelProto{
		IrVersion:    new(int64(irVersion)),
		OpsetImport:  []*onnxpb.OperatorSetIdProto{{Version: new(int64(opset))}},
		ProducerName: new("gridface"),
		Graph: &onnxpb.GraphProto{
			Name:        new("gridface"),
			Node:        nodes,
			Initializer: initializers,
			Input:       []*onnxpb.ValueInfoProto{valueInfoProto(inputName, s.Input)},
			Output:      []*onnxpb.ValueInfoProto{valueInfoProto(outputName, s.Output)},
		},
		MetadataProps: []*onnxpb.StringStringEntryProto{{Key: &s.MetadataKey, Value: &s.Metadata}},
	}
}
