package tensor

import (
	"unsafe"

	"github.com/sugarme/gotch/libtch"

	"github.com/gridface/gridface/tensor/internal/shim"
)

// DType is an element type, numbered as in LibTorch.
type DType int32

// The element types.
const (
	Uint8    DType = 0
	Int64    DType = 4
	Float16  DType = 5
	Float32  DType = 6
	Float64  DType = 7
	Bool     DType = 11
	BFloat16 DType = 15
)

// Size is the bytes in one element, or 0 for a type not listed here.
func (d DType) Size() int {
	switch d {
	case Uint8, Bool:
		return 1
	case Float16, BFloat16:
		return 2
	case Float32:
		return 4
	case Int64, Float64:
		return 8
	}
	return 0
}

// Array is a tensor's content in Go memory.
type Array struct {
	DType DType
	Shape []int
	Bytes []byte // row-major, little-endian
}

// Elements is the number of values that a shape holds.
func Elements(shape []int) int {
	count := 1
	for _, size := range shape {
		count *= size
	}
	return count
}

func bytesOf[T float32 | int64](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// FloatArray wraps values without copying them.
func FloatArray(values []float32, shape ...int) Array { return Array{Float32, shape, bytesOf(values)} }

// FromArray copies an array to the scope's device.
func (s *Scope) FromArray(a Array) Tensor {
	if a.DType.Size() == 0 || Elements(a.Shape)*a.DType.Size() != len(a.Bytes) {
		Fail("tensor: %d bytes do not fill shape %v of type %d", len(a.Bytes), a.Shape, a.DType)
	}
	if s.recording {
		Fail("tensor: a graph cannot hold values from the host, as it would replay the old ones")
	}
	const mostPinned = 256 << 20 // pinned memory is never given back
	if s.device != CPU && pinnedUploads.Load() && len(a.Bytes) > 0 && len(a.Bytes) <= mostPinned {
		return s.shimOp(func() (shim.Handle, error) {
			return shim.Upload(a.Bytes, list(a.Shape...)[:len(a.Shape)], int(a.DType), int(s.device))
		})
	}
	return s.OnHost(func(s *Scope) Tensor {
		return s.op(func(out *libtch.Ctensor) {
			*out = libtch.AtTensorOfData(unsafe.Pointer(unsafe.SliceData(a.Bytes)),
				list(a.Shape...), uint(len(a.Shape)), uint(a.DType.Size()), int(a.DType))
		})
	})
}

// OnHost is Nested on the CPU, with the result copied to the scope's device. Random values are then the same on any GPU.
func (s *Scope) OnHost(body func(*Scope) Tensor) Tensor {
	device := s.device
	return s.Nested(func(s *Scope) Tensor {
		s.device = CPU
		host := body(s)
		if device == CPU {
			return host
		}
		return s.op(func(out *libtch.Ctensor) { libtch.AtgToDevice(out, host.c(), int32(device), int32(host.DType()), 0, 0) })
	})
}

// Floats makes a float32 tensor.
func (s *Scope) Floats(values []float32, shape ...int) Tensor {
	return s.FromArray(FloatArray(values, shape...))
}

// Ints makes an int64 vector.
func (s *Scope) Ints(values []int) Tensor {
	return s.FromArray(Array{Int64, []int{len(values)}, bytesOf(list(values...)[:len(values)])})
}

// Images turns interleaved RGB bytes into float32 [N, 3, H, W] in 0–255, laid out channels-last.
func (s *Scope) Images(pixels []byte, height, width int) Tensor {
	return s.Nested(func(s *Scope) Tensor { return s.Pixels(pixels, height, width).AsImages(s) })
}

// Pixels is the first half of Images: the bytes as they are, [N, H, W, 3].
func (s *Scope) Pixels(pixels []byte, height, width int) Tensor {
	return s.FromArray(Array{Uint8, []int{len(pixels) / (height * width * 3), height, width, 3}, pixels})
}

// AsImages is the second half of Images.
func (t Tensor) AsImages(s *Scope) Tensor {
	return s.Nested(func(s *Scope) Tensor { return t.Permute(s, 0, 3, 1, 2).To(s, Float32) })
}

// Zeros makes a float32 tensor of zeros.
func (s *Scope) Zeros(shape ...int) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgZeros(out, list(shape...), len(shape), int32(Float32), int32(s.device))
	})
}

// Identity makes the n×n identity matrix.
func (s *Scope) Identity(n int) Tensor {
	return s.op(func(out *libtch.Ctensor) { libtch.AtgEye(out, int64(n), int32(Float32), int32(s.device)) })
}

// Normal draws from the standard normal distribution.
func (s *Scope) Normal(shape ...int) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgRandn(out, list(shape...), len(shape), int32(Float32), int32(s.device))
	})
}

// Uniform draws from [-bound, bound).
func (s *Scope) Uniform(bound float64, shape ...int) Tensor {
	return s.Nested(func(s *Scope) Tensor {
		empty := s.Zeros(shape...)
		return s.op(func(out *libtch.Ctensor) { libtch.AtgUniform_(out, empty.c(), -bound, bound) })
	})
}

// Array copies the tensor into Go memory.
func (t Tensor) Array(s *Scope) Array {
	a := Array{DType: t.DType(), Shape: t.Shape()}
	a.Bytes = make([]byte, Elements(a.Shape)*a.DType.Size())
	t.copyTo(s, a.Bytes)
	return a
}

// Floats copies the values into Go memory, row-major.
func (t Tensor) Floats(s *Scope) []float32 {
	values := make([]float32, Elements(t.Shape()))
	t.ReadFloats(s, values)
	return values
}

// ReadFloats is Floats into a slice of the right length.
func (t Tensor) ReadFloats(s *Scope, values []float32) {
	s.In(Inference, func(s *Scope) { t.To(s, Float32).copyTo(s, bytesOf(values)) })
}

// Float is the value of a tensor with one element.
func (t Tensor) Float(s *Scope) float64 {
	var value [1]float32
	t.ReadFloats(s, value[:])
	return float64(value[0])
}

func (t Tensor) copyTo(s *Scope, bytes []byte) {
	s.enter()
	count, size := Elements(t.Shape()), t.DType().Size()
	if size == 0 || count*size != len(bytes) {
		Fail("tensor: shape %v of type %d does not fill %d bytes", t.Shape(), t.DType(), len(bytes))
	}
	if count > 0 {
		libtch.AtCopyData(t.c(), unsafe.Pointer(&bytes[0]), uint(count), uint(size))
		check()
	}
}
