package align

// #cgo CFLAGS: -std=c2x -O3 -g0
// #cgo noescape gf_sample
// #cgo noescape gf_drop_alpha
// #include "render.h"
import "C"

import (
	"image"
	"math"
	"unsafe"
)

// slack is the capacity after a face's last pixel, so that each pixel can be read as a word.
const slack = 1

func bytePointer(bytes []byte) *C.uint8_t { return (*C.uint8_t)(unsafe.SliceData(bytes)) }

func withoutAlpha(source *image.NRGBA) []byte {
	width, height := source.Rect.Dx(), source.Rect.Dy()
	pixels := make([]byte, 3*width*height, 3*width*height+slack)
	C.gf_drop_alpha(bytePointer(source.Pix), C.int64_t(source.Stride), C.int64_t(width), C.int64_t(height), bytePointer(pixels))
	return pixels
}

// Render writes one view of the face into crop, as interleaved RGB.
func (f *Face) Render(view View, crop []byte) {
	crop = crop[:f.crop.Bytes()]
	locate := func(x, y int) complex128 {
		z := view.source(complex(float64(x), float64(y)))
		if view.Mirror {
			z = Mirrored(z, f.crop)
		}
		return f.fromCrop.Apply(z)
	}
	fixed := func(v float64) C.int64_t { return C.int64_t(math.Round(v * (1 << 32))) }
	lines := make([]C.gf_line, f.crop.Height)
	for y := range lines {
		start := locate(0, y)
		step := locate(1, y) - start
		lines[y] = C.gf_line{x: fixed(real(start)), y: fixed(imag(start)), step_x: fixed(real(step)), step_y: fixed(imag(step))}
	}
	source := C.gf_source{
		pixels: bytePointer(f.pixels), width: C.int64_t(f.width), height: C.int64_t(f.height),
		repeats_edge: C.bool(f.isReadyCrop), beyond: C.uint8_t(f.beyond),
	}
	C.gf_sample(source, &lines[0], C.int64_t(f.crop.Width), C.int64_t(f.crop.Height), bytePointer(crop))
	view.Look.apply(crop, f.crop)
}
