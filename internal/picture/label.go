package picture

import (
	"image"
	"image/color"
	"image/draw"

	"github.com/kovidgoyal/imaging"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"github.com/gridface/gridface/data/align"
)

// Label is a caption on a box.
type Label struct {
	Box   align.Box
	Text  string
	Known bool
}

// Labelled draws boxes and captions on a copy of a photo.
func Labelled(photo image.Image, labels []Label) (image.Image, error) {
	canvas := imaging.Clone(photo)
	typeface, err := opentype.Parse(gobold.TTF)
	if err != nil {
		return nil, err
	}
	size := max(11, max(canvas.Rect.Dx(), canvas.Rect.Dy())/60)
	letters, err := opentype.NewFace(typeface, &opentype.FaceOptions{Size: float64(size), DPI: 72})
	if err != nil {
		return nil, err
	}
	for _, label := range labels {
		ink := image.NewUniform(map[bool]color.NRGBA{true: {0, 140, 70, 255}, false: {190, 90, 0, 255}}[label.Known])
		b := label.Box
		line := max(1, size/7)
		inner := image.Rect(int(b.X), int(b.Y), int(b.X+b.Width), int(b.Y+b.Height))
		outer := inner.Inset(-line)
		caption := image.Rect(0, 0, font.MeasureString(letters, label.Text).Ceil()+size/2, size*7/5)
		caption = caption.Add(image.Pt(max(min(outer.Min.X, canvas.Rect.Dx()-caption.Dx()), 0), max(outer.Min.Y-caption.Dy(), 0)))
		for _, area := range []image.Rectangle{
			{outer.Min, image.Pt(outer.Max.X, inner.Min.Y)}, {outer.Min, image.Pt(inner.Min.X, outer.Max.Y)},
			{image.Pt(outer.Min.X, inner.Max.Y), outer.Max}, {image.Pt(inner.Max.X, outer.Min.Y), outer.Max}, caption,
		} {
			draw.Draw(canvas, area, ink, image.Point{}, draw.Src)
		}
		(&font.Drawer{Dst: canvas, Src: image.White, Face: letters, Dot: fixed.P(caption.Min.X+size/4, caption.Min.Y+size)}).DrawString(label.Text)
	}
	return canvas, nil
}

// Sheet lays pictures of one size out in rows.
func Sheet(pictures []image.Image) image.Image {
	const across = 12
	tile := pictures[0].Bounds().Size().Add(image.Pt(2, 2))
	sheet := imaging.New(min(len(pictures), across)*tile.X, (len(pictures)+across-1)/across*tile.Y, color.White)
	for i, picture := range pictures {
		draw.Draw(sheet, picture.Bounds().Add(image.Pt(1+i%across*tile.X, 1+i/across*tile.Y)), picture, image.Point{}, draw.Src)
	}
	return sheet
}
