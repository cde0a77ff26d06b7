package align_test

import (
	"bytes"
	"image"
	"image/color"
	"math/cmplx"
	"testing"

	"github.com/kovidgoyal/imaging"
	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/testkit"
)

var size64, size112 = config.Input{Width: 64, Height: 64}, config.Input{Width: 112, Height: 112}

func TestFitIsUmeyamas(t *testing.T) {
	fit := align.Fit(align.Landmarks{98.4 + 114.4i, 148.9 + 115.2i, 116.9 + 137.3i, 101.1 + 161.4i, 145.4 + 161.5i}, align.Template(size112))
	testkit.Near(t, []float64{real(fit.Scale), -imag(fit.Scale), real(fit.Shift), imag(fit.Shift)}, []float64{0.76860, 0.01115, -39.3885, -32.7734}, 1e-4)
}

// In a photo whose red is x and whose green is y, a crop shows where each of its pixels came from.
func TestAlignmentReadsTheRightPlace(t *testing.T) {
	photo := image.NewNRGBA(image.Rect(0, 0, 256, 256))
	for i := range 256 * 256 {
		photo.Set(i%256, i/256, color.NRGBA{uint8(i), uint8(i / 256), 0, 255})
	}
	testkit.Property(t, func(t *rapid.T) {
		scale := cmplx.Rect(rapid.Float64Range(0.3, 3.5).Draw(t, "scale"), rapid.Float64Range(-3, 3).Draw(t, "angle"))
		placed := align.Similarity{Scale: scale, Shift: 128 + 128i - scale*(32+32i)}
		landmarks := align.Template(size64)
		for i, z := range landmarks {
			landmarks[i] = placed.Apply(z)
		}
		view := align.View{Misalignment: align.Similarity{Shift: 2i}, Mirror: rapid.Bool().Draw(t, "mirror")}
		crop := make([]byte, size64.Bytes())
		want := placed.Apply(20 + 42i)
		testkit.Must(align.NewFace(photo, landmarks, size64)).Render(view, crop)
		if view.Mirror {
			want = placed.Apply(43 + 42i)
		}
		pixel := crop[3*(40*64+20):]
		testkit.Near(t, []float64{float64(pixel[0]), float64(pixel[1])}, []float64{real(want), imag(want)}, 1.01)
	})
}

func TestReadyCropsKeepTheirPixels(t *testing.T) {
	photo := synthetic.Face(0, 0, 0)
	for size, region := range map[config.Input]image.Rectangle{size112: photo.Bounds(), {Width: 96, Height: 112}: image.Rect(8, 0, 104, 112)} {
		crop := make([]byte, size.Bytes())
		align.NewReadyFace(photo, size, false).Render(align.View{}, crop)
		if !bytes.Equal(crop, imaging.AsRGBData8(imaging.Crop(photo, region))) {
			t.Errorf("%v is changed", size)
		}
	}
}

func TestWrongLandmarksAreRefused(t *testing.T) {
	l := align.Template(size112)
	for phrase, landmarks := range map[string]align.Landmarks{
		"the order is": {l[1], l[0], l[2], l[4], l[3]},
		"do not form":  {},
		"in pixels":    {l[0] / 112, l[1] / 112, l[2] / 112, l[3] / 112, l[4] / 112},
		"outside":      {l[0] * 9, l[1] * 9, l[2] * 9, l[3] * 9, l[4] * 9},
	} {
		_, err := align.NewFace(synthetic.Face(0, 0, 0), landmarks, size64)
		testkit.Fails(t, err, phrase)
	}
}
