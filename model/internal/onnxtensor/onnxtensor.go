// Package onnxtensor writes arrays as ONNX stores them.
package onnxtensor

import (
	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/tensor"
)

// ElementTypes are ONNX's for ours.
var ElementTypes = map[tensor.DType]onnxpb.TensorProto_DataType{
	tensor.Float32: onnxpb.TensorProto_FLOAT, tensor.Float64: onnxpb.TensorProto_DOUBLE,
	tensor.Float16: onnxpb.TensorProto_FLOAT16, tensor.BFloat16: onnxpb.TensorProto_BFLOAT16,
	tensor.Uint8: onnxpb.TensorProto_UINT8, tensor.Int64: onnxpb.TensorProto_INT64, tensor.Bool: onnxpb.TensorProto_BOOL,
}

// Encode shares the array's bytes.
func Encode(name string, a tensor.Array) *onnxpb.TensorProto {
	t := &onnxpb.TensorProto{Name: &name, DataType: new(int32(ElementTypes[a.DType])), RawData: a.Bytes}
	for _, size := range a.Shape {
		t.Dims = append(t.Dims, int64(size))
	}
	return t
}
