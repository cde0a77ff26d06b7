package align

import (
	"image"
	"math"
	"math/rand/v2"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/media"
)

// Look changes a crop's pixels. The zero value changes nothing.
type Look struct {
	Contrast  float64    // added to a gain of 1
	Tint      [3]float64 // added to each channel, for pixels in 0–1
	Rows      int        // blurs the crop to this many rows
	Cover     Patch
	Noise     float64 // a deviation, in levels of 0–255
	NoiseSeed uint64
}

// Patch is a rectangle of one colour.
type Patch struct {
	Area   image.Rectangle
	Colour [3]byte
}

func randomPatch(random *rand.Rand, crop config.Input, side float64) Patch {
	size := int(side * float64(crop.Height))
	overhang := crop.Height / 14
	corner := image.Pt(random.IntN(max(crop.Width-size+overhang, 1)), random.IntN(crop.Height-size+overhang))
	return Patch{
		Area:   image.Rectangle{corner, corner.Add(image.Pt(size, size))}.Intersect(image.Rect(0, 0, crop.Width, crop.Height)),
		Colour: [3]byte{byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32())},
	}
}

// Disguise is a patch like a mask or like dark glasses.
func Disguise(random *rand.Rand, crop config.Input) Patch {
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	colour := [3]byte{byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32())}
	if random.IntN(2) == 0 {
		dark := byte(random.IntN(60))
		colour = [3]byte{dark, dark, dark}
	}
	// These are on the template for 112×112.
	from, to := complex(between(5, 22), between(58, 72)), complex(between(90, 107), 128)
	if random.IntN(2) == 0 {
		from, to = complex(between(12, 24), between(36, 45)), complex(between(88, 100), between(59, 68))
		colour = [3]byte{colour[0] / 3, colour[1] / 3, colour[2] / 3}
	}
	inCrop := Fit(ArcFaceTemplate, Template(crop))
	from, to = inCrop.Apply(from), inCrop.Apply(to)
	area := image.Rect(int(real(from)), int(imag(from)), int(real(to)), int(imag(to)))
	return Patch{Area: area.Intersect(image.Rect(0, 0, crop.Width, crop.Height)), Colour: colour}
}

func (l *Look) apply(pixels []byte, crop config.Input) {
	if l.Contrast != 0 || l.Tint != [3]float64{} {
		for channel, tint := range l.Tint {
			var levels [256]byte
			for level := range levels {
				levels[level] = toLevel((float64(level)-127.5)*(1+l.Contrast) + 127.5 + 255*tint)
			}
			for i := channel; i < len(pixels); i += 3 {
				pixels[i] = levels[pixels[i]]
			}
		}
	}
	if l.Rows > 0 && l.Rows < crop.Height {
		small := imaging.Resize(media.ToImage(pixels, crop.Width, crop.Height), 0, l.Rows, imaging.Box)
		copy(pixels, imaging.AsRGBData8(imaging.Resize(small, crop.Width, crop.Height, imaging.Linear)))
	}
	for y := l.Cover.Area.Min.Y; y < l.Cover.Area.Max.Y; y++ {
		for x := l.Cover.Area.Min.X; x < l.Cover.Area.Max.X; x++ {
			copy(pixels[3*(y*crop.Width+x):], l.Cover.Colour[:])
		}
	}
	if l.Noise > 0 {
		random := rand.New(rand.NewPCG(l.NoiseSeed, 0))
		for i, level := range pixels {
			pixels[i] = toLevel(float64(level) + l.Noise*random.NormFloat64())
		}
	}
}

func toLevel(value float64) byte { return byte(min(max(value+0.5, 0), 255)) }

// Severities of a simulated clip. Values between them are allowed.
const (
	Mild  = 0.0
	Harsh = 1.0
)

// ClipFrame draws a view like one frame of a poor video: misaligned, blurred, perhaps partly covered, and noisy.
func ClipFrame(random *rand.Rand, crop config.Input, severity float64) View {
	between := func(mild, harsh float64) float64 { return mild + severity*(harsh-mild) }
	// Blur and noise are stated for a crop of 112 rows, so that every model sees the same video.
	const rows = 112
	view := View{
		Misalignment: Misalign(random, crop, between(0.05, 0.08)),
		Look: Look{
			Rows:      int(rows * math.Exp2(-between(0, 1)-3*random.Float64())),
			Noise:     between(2, 8) * min(1, float64(crop.Height)/rows),
			NoiseSeed: random.Uint64(),
		},
	}
	if random.Float64() < between(0.2, 0.6) {
		view.Look.Cover = randomPatch(random, crop, 50.0/rows)
	}
	return view
}
