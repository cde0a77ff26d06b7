package onnx

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gridface/gridface/tensor"
)

// The few messages of onnx.proto that an export needs. The numbers are its fields'.

type message []byte

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) text(field protowire.Number, values ...string) message {
	for _, value := range values {
		m = m.bytes(field, []byte(value))
	}
	return m
}

func (m message) ints(field protowire.Number, values ...int64) message {
	for _, value := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
	}
	return m
}

var elementTypes = map[tensor.DType]int64{
	tensor.Float32: 1, tensor.Uint8: 2, tensor.Int64: 7, tensor.Bool: 9, tensor.Float16: 10, tensor.Float64: 11, tensor.BFloat16: 16,
}

func tensorProto(name string, a tensor.Array) (m message) {
	for _, size := range a.Shape {
		m = m.ints(1, int64(size))
	}
	return m.ints(2, elementTypes[a.DType]).text(8, name).bytes(9, a.Bytes)
}

// attribute holds an int64, a []int64, a float64 or a string.
type attribute struct {
	name  string
	value any
}

func (a attribute) proto() message {
	const kind = 20
	m := message{}.text(1, a.name)
	switch value := a.value.(type) {
	case float64:
		m = protowire.AppendFixed32(protowire.AppendTag(m, 2, protowire.Fixed32Type), math.Float32bits(float32(value)))
		return m.ints(kind, 1)
	case int64:
		return m.ints(3, value).ints(kind, 2)
	case string:
		return m.text(4, value).ints(kind, 3)
	}
	return m.ints(8, a.value.([]int64)...).ints(kind, 7)
}

func nodeProto(op string, inputs []string, output string, attributes []attribute) message {
	m := message{}.text(1, inputs...).text(2, output).text(4, op)
	for _, a := range attributes {
		m = m.bytes(5, a.proto())
	}
	return m
}

// valueInfoProto describes a float32 tensor whose axes are sizes, or the names of free ones.
func valueInfoProto(name string, axes []any) message {
	var shape message
	for _, axis := range axes {
		if size, fixed := axis.(int); fixed {
			shape = shape.bytes(1, message{}.ints(1, int64(size)))
		} else {
			shape = shape.bytes(1, message{}.text(2, axis.(string)))
		}
	}
	tensorType := message{}.ints(1, elementTypes[tensor.Float32]).bytes(2, shape)
	return message{}.text(1, name).bytes(2, message{}.bytes(1, tensorType))
}

func modelProto(nodes, initializers message, s Signature) message {
	const irVersion, opset = 8, 17
	graph := append(nodes.text(2, "gridface"), initializers...).
		bytes(11, valueInfoProto(inputName, s.Input)).bytes(12, valueInfoProto(outputName, s.Output))
	return message{}.ints(1, irVersion).text(2, "gridface").bytes(7, graph).
		bytes(8, message{}.ints(2, opset)).bytes(14, message{}.text(1, s.MetadataKey).text(2, s.Metadata))
}
