package weightfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/nlpodyssey/safetensors"

	"github.com/gridface/gridface/tensor"
)

var storedTypes = map[tensor.DType]safetensors.DType{
	tensor.Uint8: safetensors.U8, tensor.Int64: safetensors.I64, tensor.Bool: safetensors.BOOL, tensor.Float16: safetensors.F16,
	tensor.BFloat16: safetensors.BF16, tensor.Float32: safetensors.F32, tensor.Float64: safetensors.F64,
}

// view adapts an array to the library, whose own view refuses scalars.
type view struct{ array tensor.Array }

func (v view) DType() safetensors.DType { return storedTypes[v.array.DType] }
func (v view) Data() []byte             { return v.array.Bytes }
func (v view) DataLen() uint64          { return uint64(len(v.array.Bytes)) }
func (v view) Shape() []uint64          { return castAll[uint64](v.array.Shape) }

func castAll[To, From int | uint64](values []From) []To {
	cast := make([]To, len(values))
	for i, value := range values {
		cast[i] = To(value)
	}
	return cast
}

// Encode writes a safetensors file.
func Encode(w io.Writer, arrays map[string]tensor.Array, metadata map[string]string) error {
	views := make(map[string]view, len(arrays))
	for name, array := range arrays {
		views[name] = view{array}
	}
	return safetensors.SerializeToWriter(views, metadata, w)
}

// Decode reads content whose format is Safetensors. The arrays point into it, so a header cannot make it allocate.
// Those of an element type that no weight has are left out.
func Decode(content []byte) (arrays map[string]tensor.Array, metadata map[string]string, err error) {
	headerSize, header, err := safetensors.ReadMetadata(content)
	if err != nil {
		return nil, nil, explain(content, err)
	}
	body := content[lengthBytes+headerSize:]
	arrays = map[string]tensor.Array{}
	for name, info := range header.Tensors() {
		if slices.ContainsFunc(info.Shape, func(size uint64) bool { return size > math.MaxInt }) {
			return nil, nil, fmt.Errorf("the file is damaged: the shape of %s is not valid", name)
		}
		for dtype, stored := range storedTypes {
			if stored == info.DType {
				arrays[name] = tensor.Array{DType: dtype, Shape: castAll[int](info.Shape), Bytes: body[info.DataOffsets[0]:info.DataOffsets[1]]}
			}
		}
	}
	return arrays, header.Metadata(), nil
}

func explain(content []byte, err error) error {
	headerIsCut := binary.LittleEndian.Uint64(content) > uint64(len(content)-lengthBytes)
	if headerIsCut || err.Error() == "metadata incomplete buffer" {
		return fmt.Errorf("the file is truncated: its header does not match its %d bytes", len(content))
	}
	return fmt.Errorf("the file is damaged: %w", err)
}
