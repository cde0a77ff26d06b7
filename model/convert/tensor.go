package convert

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/gridface/gridface/internal/unpickle"
	"github.com/gridface/gridface/tensor"
)

// A pickled tensor is a view of a storage, whose bytes lie outside the pickle.

var storageTypes = map[string]tensor.DType{
	"torch.FloatStorage": tensor.Float32, "torch.HalfStorage": tensor.Float16, "torch.BFloat16Storage": tensor.BFloat16,
	"torch.DoubleStorage": tensor.Float64, "torch.LongStorage": tensor.Int64, "torch.ByteStorage": tensor.Uint8, "torch.BoolStorage": tensor.Bool,
}

// elementSize also knows the types that no weight has, so that their storages can be passed over. It is 0 for others.
func elementSize(class string) int {
	if dtype, known := storageTypes[class]; known {
		return dtype.Size()
	}
	return map[string]int{
		"torch.CharStorage": 1, "torch.ShortStorage": 2, "torch.IntStorage": 4, "torch.ComplexFloatStorage": 8, "torch.ComplexDoubleStorage": 16,
	}[class]
}

// describeStorage reads the reference by which a tensor names its data. Both results are empty for any other object.
func describeStorage(storage *unpickle.Object) (key, class string) {
	if len(storage.Args) < 3 {
		return "", ""
	}
	if object, isObject := storage.Args[1].(*unpickle.Object); isObject {
		class = strings.Replace(object.Class, "torch.cuda.", "torch.", 1)
	}
	return scalarText(storage.Args[2]), class
}

// scalarText prints text or a whole number. Anything else is empty: it may contain itself, and print without end.
func scalarText(value any) string {
	switch value.(type) {
	case string, int, *big.Int:
		return fmt.Sprint(value)
	}
	return ""
}

type storedTensor struct {
	key            string // of its storage
	dtype          tensor.DType
	offset         int // in elements, as the strides are
	shape, strides []int
}

var errNoTensor = errors.New("not a tensor")

// parseTensor reads a call of _rebuild_tensor_v2(storage, offset, shape, strides, …).
func parseTensor(value any) (storedTensor, error) {
	if parameter, ok := unpickle.As(value, "._rebuild_parameter"); ok && len(parameter.Args) > 0 {
		value = parameter.Args[0]
	}
	call, ok := unpickle.As(value, "._rebuild_tensor_v2")
	if !ok || len(call.Args) < 4 {
		return storedTensor{}, errNoTensor
	}
	storage, ok := unpickle.As(call.Args[0], unpickle.Persistent)
	if !ok || len(storage.Args) < 3 {
		return storedTensor{}, errNoTensor
	}
	key, class := describeStorage(storage)
	dtype, ok := storageTypes[class]
	if !ok {
		return storedTensor{}, errors.New("its element type is not supported")
	}
	offset, offsetOK := parseSizes(call.Args[1:2])
	shape, shapeOK := parseSizes(unpickle.Items(call.Args[2]))
	strides, stridesOK := parseSizes(unpickle.Items(call.Args[3]))
	if !offsetOK || !shapeOK || !stridesOK || len(shape) != len(strides) {
		return storedTensor{}, errors.New("the file is damaged: the tensor's shape is not valid")
	}
	return storedTensor{key: key, dtype: dtype, offset: offset[0], shape: shape, strides: strides}, nil
}

// parseSizes has limits under which no product of the sizes overflows a float64.
func parseSizes(values []any) (sizes []int, ok bool) {
	const mostAxes, sizeLimit = 24, 1 << 40
	if len(values) > mostAxes {
		return nil, false
	}
	for _, value := range values {
		size, isInt := value.(int)
		if !isInt || size < 0 || size >= sizeLimit {
			return nil, false
		}
		sizes = append(sizes, size)
	}
	return sizes, true
}

// checkFits wants all elements to be in a storage, and no more of them than it holds.
func (t storedTensor) checkFits(storage []byte) error {
	count := 1.0
	last := float64(t.offset)
	for axis, size := range t.shape {
		count *= float64(size)
		last += float64(size-1) * float64(t.strides[axis])
	}
	held := float64(len(storage) / t.dtype.Size())
	if count > 0 && (count > held || last >= held) {
		return fmt.Errorf("the file is truncated: shape %v claims more than the %.0f values that it holds", t.shape, held)
	}
	return nil
}

func (t storedTensor) isContiguous() bool {
	stride := 1
	for axis, size := range slices.Backward(t.shape) {
		if size != 1 && t.strides[axis] != stride {
			return false
		}
		stride *= size
	}
	return true
}

// array has the elements in row-major order, whatever their layout was. The tensor must fit the storage.
func (t storedTensor) array(storage []byte) tensor.Array {
	array := tensor.Array{DType: t.dtype, Shape: t.shape}
	count := tensor.Elements(t.shape)
	width := t.dtype.Size()
	switch {
	case count == 0:
	case t.isContiguous():
		array.Bytes = storage[t.offset*width:][:count*width]
	default:
		array.Bytes = make([]byte, 0, count*width)
		for i := range count {
			array.Bytes = append(array.Bytes, storage[t.position(i)*width:][:width]...)
		}
	}
	return array
}

// position is where the storage has the element of a row-major index.
func (t storedTensor) position(index int) int {
	position := t.offset
	for axis, size := range slices.Backward(t.shape) {
		position += index % size * t.strides[axis]
		index /= size
	}
	return position
}
