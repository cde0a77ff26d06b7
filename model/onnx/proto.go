package onnx

import (
	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/tensor"
)

const irVersion, opset = 8, 17

var elementTypes = map[tensor.DType]onnxpb.TensorProto_DataType{
	tensor.Float32: onnxpb.TensorProto_FLOAT, tensor.Float64: onnxpb.TensorProto_DOUBLE,
	tensor.Float16: onnxpb.TensorProto_FLOAT16, tensor.BFloat16: onnxpb.TensorProto_BFLOAT16,
	tensor.Uint8: onnxpb.TensorProto_UINT8, tensor.Int64: onnxpb.TensorProto_INT64, tensor.Bool: onnxpb.TensorProto_BOOL,
}

func tensorProto(name string, a tensor.Array) *onnxpb.TensorProto {
	t := &onnxpb.TensorProto{Name: &name, DataType: new(int32(elementTypes[a.DType])), RawData: a.Bytes}
	for _, size := range a.Shape {
		t.Dims = append(t.Dims, int64(size))
	}
	return t
}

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
