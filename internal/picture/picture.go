// Package picture draws faces for people to look at.
package picture

import (
	"image"
	"image/color"
	"image/draw"
	"math"

	"github.com/kovidgoyal/imaging"
	"golang.org/x/image/vector"

	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/model"
)

const (
	tileHeight = 192
	gap        = 6
)

// Rectification shows each of the crops three times: as it is, under its deformed grid, and rectified.
func Rectification(m *model.Model, crops []byte) (image.Image, error) {
	rectified, corners, err := m.Straighten(crops)
	if err != nil {
		return nil, err
	}
	size := m.Input
	faces := len(corners)
	tile := image.Pt(tileHeight*size.Width/size.Height, tileHeight)
	across := max(1, int(math.Round(math.Sqrt(float64(faces)/3))))
	step := image.Pt(3*(tile.X+gap)+3*gap, tile.Y+gap)
	sheet := imaging.New(across*step.X-2*gap, (faces+across-1)/across*step.Y+gap, color.White)
	enlarged := func(all []byte, face int) *image.NRGBA {
		return imaging.Clone(imaging.Resize(media.ToImage(all[face*size.Bytes():][:size.Bytes()], size.Width, size.Height), tile.X, tile.Y, imaging.CatmullRom))
	}
	for face := range faces {
		withGrid := enlarged(crops, face)
		drawGrid(withGrid, corners[face], m.Card.Rectifier.Grid)
		for column, picture := range []image.Image{enlarged(crops, face), withGrid, enlarged(rectified, face)} {
			at := image.Pt(gap+face%across*step.X+column*(tile.X+gap), gap+face/across*step.Y)
			draw.Draw(sheet, image.Rectangle{at, at.Add(tile)}, picture, image.Point{}, draw.Src)
		}
	}
	return sheet, nil
}

// drawGrid outlines each cell. The corners are [x or y, row, top or bottom, column, left or right].
func drawGrid(onto *image.NRGBA, corners []float32, n int) {
	bounds := onto.Bounds()
	pen := vector.NewRasterizer(bounds.Dx(), bounds.Dy())
	at := func(row, column int) complex128 {
		within := func(v float32) float64 { return min(max(float64(v), -2), 3) } // a collapsed warp can point anywhere
		i := row*2*n + column
		return complex(within(corners[i])*float64(bounds.Dx()), within(corners[4*n*n+i])*float64(bounds.Dy()))
	}
	for a := range 2 * n {
		for b := 0; b < 2*n; b += 2 {
			stroke(pen, at(a, b), at(a, b+1))
			stroke(pen, at(b, a), at(b+1, a))
		}
	}
	pen.Draw(onto, bounds, image.NewUniform(color.NRGBA{0, 255, 140, 255}), image.Point{})
}

func stroke(pen *vector.Rasterizer, from, to complex128) {
	const halfWidth = 0.5
	along := to - from
	side := along * 1i * complex(halfWidth/max(math.Hypot(real(along), imag(along)), 1e-9), 0)
	pen.MoveTo(float32(real(from+side)), float32(imag(from+side)))
	for _, z := range []complex128{to + side, to - side, from - side} {
		pen.LineTo(float32(real(z)), float32(imag(z)))
	}
	pen.ClosePath()
}
