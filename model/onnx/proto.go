package onnx

import (
	"github.com/gridface/gridface/internal/wire"
	"github.com/gridface/gridface/tensor"
)

// The few messages of onnx.proto that an export needs. The numbers are its fields'.

type message = wire.Message

var elementTypes = map[tensor.DType]int64{
	tensor.Float32: 1, tensor.Uint8: 2, tensor.Int64: 7, tensor.Bool: 9, tensor.Float16: 10, tensor.Float64: 11, tensor.BFloat16: 16,
}

func tensorProto(name string, a tensor.Array) (m message) {
	for _, size := range a.Shape {
		m = m.Ints(1, int64(size))
	}
	return m.Ints(2, elementTypes[a.DType]).Text(8, name).Bytes(9, a.Bytes)
}

// attribute holds an int64, a []int64, a float64 or a string.
type attribute struct {
	name  string
	value any
}

func (a attribute) proto() message {
	const kind = 20
	m := message{}.Text(1, a.name)
	switch value := a.value.(type) {
	case float64:
		return m.Float(2, value).Ints(kind, 1)
	case int64:
		return m.Ints(3, value).Ints(kind, 2)
	case string:
		return m.Text(4, value).Ints(kind, 3)
	}
	return m.Ints(8, a.value.([]int64)...).Ints(kind, 7)
}

func nodeProto(op string, inputs []string, output string, attributes []attribute) message {
	m := message{}.Text(1, inputs...).Text(2, output).Text(4, op)
	for _, a := range attributes {
		m = m.Bytes(5, a.proto())
	}
	return m
}

// valueInfoProto describes a float32 tensor whose axes are sizes, or the names of free ones.
func valueInfoProto(name string, axes []any) message {
	var shape message
	for _, axis := range axes {
		if size, fixed := axis.(int); fixed {
			shape = shape.Bytes(1, message{}.Ints(1, int64(size)))
		} else {
			shape = shape.Bytes(1, message{}.Text(2, axis.(string)))
		}
	}
	tensorType := message{}.Ints(1, elementTypes[tensor.Float32]).Bytes(2, shape)
	return message{}.Text(1, name).Bytes(2, message{}.Bytes(1, tensorType))
}

func modelProto(nodes, initializers message, s Signature) message {
	const irVersion, opset = 8, 17
	graph := append(nodes.Text(2, "gridface"), initializers...).
		Bytes(11, valueInfoProto(inputName, s.Input)).Bytes(12, valueInfoProto(outputName, s.Output))
	return message{}.Ints(1, irVersion).Text(2, "gridface").Bytes(7, graph).
		Bytes(8, message{}.Ints(2, opset)).Bytes(14, message{}.Text(1, s.MetadataKey).Text(2, s.Metadata))
}
