package media

import (
	"image"
	"math"

	"github.com/kovidgoyal/imaging"
)

// Shrink resizes a part of a picture, by the mean of the pixels whose centres each new one covers. It ignores transparency.
// imaging.Resize with a box filter does the same, but took a fifth of the time from a large photo to its vector.
func Shrink(picture image.Image, part image.Rectangle, size image.Point) *image.NRGBA {
	pixels, stride, step := pixelsOf(picture, part)
	columns, rows := covered(part.Dx(), size.X), covered(part.Dy(), size.Y)
	small := image.NewNRGBA(image.Rectangle{Max: size})
	sums := make([]uint32, step*part.Dx())
	for y, row := range rows {
		clear(sums)
		for from := row[0]; from < row[1]; from++ {
			for i, level := range pixels[from*stride:][:len(sums)] {
				sums[i] += uint32(level)
			}
		}
		out := small.Pix[y*small.Stride:]
		for x, column := range columns {
			var r, g, b uint64
			for at := step * column[0]; at < step*column[1]; at += step {
				r += uint64(sums[at])
				g += uint64(sums[at+1])
				b += uint64(sums[at+2])
			}
			count := uint64((row[1] - row[0]) * (column[1] - column[0]))
			*(*[4]byte)(out[4*x:]) = [4]byte{byte((r + count/2) / count), byte((g + count/2) / count), byte((b + count/2) / count), 255}
		}
	}
	return small
}

// pixelsOf gives a part from its first pixel on, with the bytes from one row to the next, and from one pixel to the next.
func pixelsOf(picture image.Image, part image.Rectangle) (pixels []byte, stride, step int) {
	switch p := picture.(type) {
	case *image.NRGBA:
		return p.Pix[p.PixOffset(part.Min.X, part.Min.Y):], p.Stride, 4
	case *imaging.NRGB:
		return p.Pix[p.PixOffset(part.Min.X, part.Min.Y):], p.Stride, 3
	}
	plain := imaging.Crop(picture, part)
	return plain.Pix, plain.Stride, 4
}

// covered gives the first old pixel and the end for each new one, which always has one at least.
func covered(old, size int) [][2]int {
	spans := make([][2]int, size)
	zoom := float64(old) / float64(size)
	reach := max(zoom, 1) / 2
	for i := range spans {
		centre := (float64(i)+0.5)*zoom - 0.5
		spans[i] = [2]int{max(int(math.Ceil(centre-reach)), 0), min(int(math.Floor(centre+reach))+1, old)}
	}
	return spans
}
