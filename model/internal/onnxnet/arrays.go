package onnxnet

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/tensor"
)

// Every array here is float32, int64 or boolean, whatever the file stores.

// widened is the type that stands for one of ONNX's.
func widened(stored onnxpb.TensorProto_DataType) tensor.DType {
	switch stored {
	case onnxpb.TensorProto_FLOAT, onnxpb.TensorProto_FLOAT16, onnxpb.TensorProto_BFLOAT16, onnxpb.TensorProto_DOUBLE:
		return tensor.Float32
	case onnxpb.TensorProto_INT64, onnxpb.TensorProto_INT32:
		return tensor.Int64
	case onnxpb.TensorProto_BOOL:
		return tensor.Bool
	}
	tensor.Fail("it has values of the type %v; import the model that was not quantised", stored)
	return 0
}

var narrowFloats = map[onnxpb.TensorProto_DataType]tensor.DType{
	onnxpb.TensorProto_FLOAT16: tensor.Float16, onnxpb.TensorProto_BFLOAT16: tensor.BFloat16, onnxpb.TensorProto_DOUBLE: tensor.Float64,
}

// mustDecode reads a tensor whose data is in the message.
func mustDecode(t *onnxpb.TensorProto) tensor.Array {
	stored := onnxpb.TensorProto_DataType(t.GetDataType())
	a := tensor.Array{DType: widened(stored), Shape: shapeIn(t), Bytes: rawData(t)}
	if stored == onnxpb.TensorProto_INT32 {
		values := make([]int, len(a.Bytes)/4)
		for i := range values {
			values[i] = int(int32(binary.LittleEndian.Uint32(a.Bytes[4*i:])))
		}
		a = intArray(values, a.Shape...)
	}
	narrow, isNarrow := narrowFloats[stored]
	if isNarrow {
		a.DType = narrow
	}
	if tensor.Elements(a.Shape)*a.DType.Size() != len(a.Bytes) {
		tensor.Fail("the file is damaged: %q has %d bytes for shape %v", t.GetName(), len(a.Bytes), a.Shape)
	}
	if isNarrow {
		must(tensor.Run(tensor.CPU, tensor.Inference, func(s *tensor.Scope) { a = s.FromArray(a).To(s, tensor.Float32).Array(s) }))
	}
	return a
}

func shapeIn(t *onnxpb.TensorProto) []int {
	shape, count := make([]int, len(t.GetDims())), 1.0
	for i, size := range t.GetDims() {
		shape[i] = int(size)
		count *= float64(max(size, 1))
		if size < 0 || count > mostWeights {
			tensor.Fail("the file is damaged: %q has shape %v", t.GetName(), t.GetDims())
		}
	}
	return shape
}

// rawData is the same whichever field holds the values.
func rawData(t *onnxpb.TensorProto) []byte {
	if len(t.GetRawData()) > 0 {
		return t.GetRawData()
	}
	var raw []byte
	for _, values := range []any{t.GetFloatData(), t.GetDoubleData(), t.GetInt64Data()} {
		raw, _ = binary.Append(raw, binary.LittleEndian, values) // fixed-size types cannot fail
	}
	width := map[onnxpb.TensorProto_DataType]int{
		onnxpb.TensorProto_INT32: 4, onnxpb.TensorProto_FLOAT16: 2, onnxpb.TensorProto_BFLOAT16: 2, onnxpb.TensorProto_BOOL: 1,
	}[onnxpb.TensorProto_DataType(t.GetDataType())]
	for _, v := range t.GetInt32Data() {
		raw = binary.LittleEndian.AppendUint32(raw, uint32(v))[:len(raw)+width]
	}
	return raw
}

// loadExternal fills in a tensor whose data is in a file beside the model's.
func loadExternal(t *onnxpb.TensorProto, folder string) error {
	if t.GetDataLocation() != onnxpb.TensorProto_EXTERNAL {
		return nil
	}
	entries := map[string]string{}
	for _, entry := range t.GetExternalData() {
		entries[entry.GetKey()] = entry.GetValue()
	}
	if !filepath.IsLocal(entries["location"]) {
		return fmt.Errorf("it wants weights from %q, which is outside its folder", entries["location"])
	}
	path := filepath.Join(folder, entries["location"])
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("its weights are in a file of their own, which must lie beside it: %w", err)
	}
	offset, _ := strconv.ParseInt(entries["offset"], 10, 64) // 0 if it is not given
	length, err := strconv.ParseInt(entries["length"], 10, 64)
	if err != nil {
		length = info.Size() - offset
	}
	const widestElement = 8
	if !info.Mode().IsRegular() || offset < 0 || length < 0 || length > info.Size()-offset || length > int64(widestElement*tensor.Elements(shapeIn(t))) {
		return fmt.Errorf("%s is truncated, or belongs to another model", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	t.RawData = make([]byte, length)
	_, err = file.ReadAt(t.RawData, offset)
	return err
}

func intsOf(a tensor.Array) []int {
	if a.DType != tensor.Int64 {
		tensor.Fail("it takes integers, and is given other values")
	}
	values := make([]int, len(a.Bytes)/8)
	for i := range values {
		values[i] = int(binary.LittleEndian.Uint64(a.Bytes[8*i:]))
	}
	return values
}

func numbersOf(a tensor.Array) []float64 {
	values := make([]float64, tensor.Elements(a.Shape))
	for i := range values {
		switch a.DType {
		case tensor.Float32:
			values[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(a.Bytes[4*i:])))
		case tensor.Int64:
			values[i] = float64(int64(binary.LittleEndian.Uint64(a.Bytes[8*i:])))
		default:
			values[i] = float64(a.Bytes[i])
		}
	}
	return values
}

// floatsOf adds offset to each value.
func floatsOf(a tensor.Array, offset float64) []float32 {
	values := make([]float32, tensor.Elements(a.Shape))
	for i, number := range numbersOf(a) {
		values[i] = float32(number + offset)
	}
	return values
}

func must(err error) {
	if err != nil {
		tensor.Fail("%w", err)
	}
}
