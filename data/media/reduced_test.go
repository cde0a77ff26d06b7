package media_test

import (
	"fmt"
	"image"
	"image/color"
	"testing"

	"github.com/kovidgoyal/imaging"
	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/testkit"
)

func TestAFaceFromAReducedJPEGIsThatFromTheWholeOne(t *testing.T) {
	if !media.HasTurboJPEG() {
		t.Skip("libturbojpeg is not installed")
	}
	crop := config.Input{Width: 64, Height: 64}
	// Neither side is a multiple of the factor.
	stored := imaging.Paste(imaging.New(1903, 701, color.Gray{Y: 90}), imaging.Resize(synthetic.Face(0, 0, 0), 700, 700, imaging.Linear), image.Pt(600, 0))
	plain := testkit.Must(media.EncodeJPEG(stored))
	for orientation := 1; orientation <= 8; orientation++ {
		exif := fmt.Sprintf("\xff\xd8\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00%c\x00\x00\x00\x00\x00\x00", orientation)
		testkit.OK(t, media.WithContent(append([]byte(exif), plain[2:]...), func(picture image.Image, _ []byte) error {
			middle := complex(float64(picture.Bounds().Dx()), float64(picture.Bounds().Dy())) / 2
			landmarks := align.Similarity{Scale: 3, Shift: middle - 168 - 168i}.ApplyAll(align.ArcFaceTemplate)
			var crops [2][]byte
			for i, source := range []image.Image{picture, media.Whole(picture)} {
				crops[i] = make([]byte, crop.Bytes())
				testkit.Must(align.NewFace(source, landmarks, crop)).Render(align.View{}, crops[i])
			}
			_, factor := media.Reduced(picture, 5)
			if difference := meanDifference(crops[0], crops[1]); factor != 2 || difference > 1.5 || picture.Bounds() != media.Whole(picture).Bounds() {
				t.Errorf("orientation %d is reduced by %d, and differs by %.2f", orientation, factor, difference)
			}
			return nil
		}))
	}
}

func TestShrinkIsABoxFilter(t *testing.T) {
	face := imaging.Clone(synthetic.Face(0, 0, 0))
	testkit.Property(t, func(t *rapid.T) {
		number := func(low, high int) int { return rapid.IntRange(low, high).Draw(t, "number") }
		part := image.Rect(number(0, 20), number(0, 20), number(60, 112), number(60, 112))
		size := image.Pt(number(1, part.Dx()), number(1, part.Dy()))
		want := imaging.AsRGBData8(imaging.Resize(imaging.Crop(face, part), size.X, size.Y, imaging.Box))
		for _, picture := range []image.Image{face, media.ToImage(imaging.AsRGBData8(face), 112, 112)} {
			if difference := meanDifference(imaging.AsRGBData8(media.Shrink(picture, part, size)), want); difference > 1.5 {
				t.Fatalf("%T differs by %.1f", picture, difference)
			}
		}
	})
}
