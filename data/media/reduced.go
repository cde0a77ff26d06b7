package media

import (
	"image"
	"image/color"
	"math/bits"
	"sync"

	"github.com/gridface/gridface/data/media/internal/codec"
)

// reducible is a large JPEG. Few jobs need all of its pixels, and a fraction decodes several times as fast.
// So each size is decoded when it is first asked for.
type reducible struct {
	bounds image.Rectangle
	levels []func() image.Image // the picture shrunk by 1, 2, 4 …
}

// newReducible is nil for a picture that is small, or that must be decoded whole.
func newReducible(encoded codec.Encoded) *reducible {
	const leastSide, mostHalvings = 900, 3
	halvings := min(bits.Len(uint(max(encoded.Size.X, encoded.Size.Y)/leastSide))-1, mostHalvings)
	if halvings < 1 {
		return nil
	}
	smallest, size := encoded.Reduced(1 << halvings)
	if smallest == nil {
		return nil
	}
	r := &reducible{bounds: image.Rectangle{Max: size}}
	for level := range halvings {
		r.levels = append(r.levels, sync.OnceValue(func() image.Image {
			picture, _ := encoded.Reduced(1 << level) // the smallest has shown that the file is flawless
			return picture
		}))
	}
	r.levels = append(r.levels, func() image.Image { return smallest })
	return r
}

func (r *reducible) Bounds() image.Rectangle { return r.bounds }
func (r *reducible) ColorModel() color.Model { return color.NRGBAModel }
func (r *reducible) At(x, y int) color.Color { return r.levels[0]().At(x, y) }

// Reduced gives a picture shrunk by a whole factor of at most limit, where that is quicker than to read all of it.
// Each of its pixels stands for factor×factor of the picture's.
func Reduced(picture image.Image, limit float64) (_ image.Image, factor int) {
	r, isReducible := picture.(*reducible)
	if !isReducible {
		return picture, 1
	}
	level := min(bits.Len(uint(max(limit, 1)))-1, len(r.levels)-1)
	return r.levels[level](), 1 << level
}

// Whole gives a picture whose pixels are quick to read.
func Whole(picture image.Image) image.Image {
	whole, _ := Reduced(picture, 1)
	return whole
}
