// Package damage spoils photos in known ways, for the tests and measurements of verdicts.
// Sizes are in the pixels of an LFW photo: 250 a side, with the eyes about 42 apart.
package damage

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"math"
	"math/rand/v2"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/internal/testkit"
)

// Kind is one way to spoil a photo. Apply leaves its argument as it is.
type Kind struct {
	Name  string
	Apply func(photo image.Image, random *rand.Rand) image.Image
}

// Common lists what ordinary cameras and their users do to faces.
var Common = []Kind{
	{"clean", func(photo image.Image, _ *rand.Rand) image.Image { return photo }},
	{"blur 2", blur(2)},
	{"blur 3", blur(3)},
	{"blur 4", blur(4)},
	{"blur 6", blur(6)},
	{"shrunk to 0.2", shrink(0.2, imaging.Linear)},
	{"shrunk to 0.12", shrink(0.12, imaging.Linear)},
	{"sideways", func(photo image.Image, _ *rand.Rand) image.Image { return imaging.Rotate90(photo) }},
	{"upside down", func(photo image.Image, _ *rand.Rand) image.Image { return imaging.Rotate180(photo) }},
	{"dark", levels(0.08, 0, 3)},
	{"covered", cover(image.Rect(0, 140, 250, 250))},
}

// Further lists the other kinds that the rules for verdicts were chosen on.
var Further = []Kind{
	{"dim", levels(0.25, 0, 3)},
	{"overexposed", levels(3, 0, 0)},
	{"hazy", levels(0.15, 150, 0)},
	{"noise 20", levels(1, 0, 20)},
	{"noise 45", levels(1, 0, 45)},
	{"JPEG 3", compress(3)},
	{"JPEG 8", compress(8)},
	{"pixelated", shrink(0.125, imaging.NearestNeighbor)},
	{"shaken", shake(19)},
	{"eyes covered", cover(image.Rect(75, 100, 175, 127))},
	{"side covered", cover(image.Rect(0, 0, 115, 250))},
	{"grey", func(photo image.Image, _ *rand.Rand) image.Image { return imaging.Grayscale(photo) }},
	{"red light", tint(1, 0.4, 0.3)},
	{"close-up", closeUp},
	{"speckled", speckle(0.08)},
	{"posterised", curve(func(level float64) float64 { return 64*math.Floor(level/64) + 32 })},
	{"negative", curve(func(level float64) float64 { return 255 - level })},
	{"harsh light", curve(cubed)},
	{"striped", stripes},
	{"doubled", resample(func(x, y int, at sampler) float64 { return (at(x-5, y-3) + at(x+5, y+3)) / 2 })},
	{"rippled", resample(func(x, y int, at sampler) float64 { return at(x+int(5*math.Sin(float64(y)/4)), y) })},
	{"squeezed", func(photo image.Image, _ *rand.Rand) image.Image {
		return imaging.Resize(photo, 150, 250, imaging.Linear)
	}},
	{"tilted", func(photo image.Image, _ *rand.Rand) image.Image { return imaging.Rotate(photo, 45, color.Black) }},
	{"masked", mask},
	{"flare", flare},
	{"scratched", scratch},
}

// Unforeseen lists kinds that were picked only after those rules were fixed.
var Unforeseen = []Kind{{"colour fringes", fringe}, {"raindrops", rain}}

type change = func(image.Image, *rand.Rand) image.Image

func blur(sigma float64) change {
	return func(photo image.Image, _ *rand.Rand) image.Image { return imaging.Blur(photo, sigma) }
}

func shrink(factor float64, enlargeBy imaging.ResampleFilter) change {
	return func(photo image.Image, _ *rand.Rand) image.Image {
		size := photo.Bounds().Size()
		small := imaging.Resize(photo, int(factor*float64(size.X)), int(factor*float64(size.Y)), imaging.Box)
		return imaging.Resize(small, size.X, size.Y, enlargeBy)
	}
}

// eachLevel maps every red, green and blue value.
func eachLevel(photo image.Image, to func(x, y, channel int, level float64) float64) image.Image {
	changed := imaging.Clone(photo)
	for i, level := range changed.Pix {
		if channel := i % 4; channel < 3 {
			value := to(i%changed.Stride/4, i/changed.Stride, channel, float64(level))
			changed.Pix[i] = uint8(min(max(value+0.5, 0), 255))
		}
	}
	return changed
}

func levels(gain, offset, noise float64) change {
	return func(photo image.Image, random *rand.Rand) image.Image {
		return eachLevel(photo, func(_, _, _ int, level float64) float64 { return gain*level + offset + noise*random.NormFloat64() })
	}
}

func tint(gains ...float64) change {
	return func(photo image.Image, _ *rand.Rand) image.Image {
		return eachLevel(photo, func(_, _, channel int, level float64) float64 { return gains[channel] * level })
	}
}

func cover(area image.Rectangle) change {
	return func(photo image.Image, random *rand.Rand) image.Image {
		covered := imaging.Clone(photo)
		colour := color.NRGBA{uint8(random.Uint32()), uint8(random.Uint32()), uint8(random.Uint32()), 255}
		draw.Draw(covered, area, image.NewUniform(colour), image.Point{}, draw.Src)
		return covered
	}
}

func compress(quality int) change {
	return func(photo image.Image, _ *rand.Rand) image.Image {
		var content bytes.Buffer
		_ = jpeg.Encode(&content, photo, &jpeg.Options{Quality: quality}) // a failure shows in the decoding
		return testkit.Must(jpeg.Decode(&content))
	}
}

// sampler reads one channel of a photo, and repeats its edges.
type sampler func(x, y int) float64

func resample(to func(x, y int, at sampler) float64) change {
	return func(photo image.Image, _ *rand.Rand) image.Image {
		source := imaging.Clone(photo)
		last := source.Rect.Max.Sub(image.Pt(1, 1))
		return eachLevel(source, func(x, y, channel int, _ float64) float64 {
			return to(x, y, func(x, y int) float64 {
				return float64(source.Pix[source.PixOffset(min(max(x, 0), last.X), min(max(y, 0), last.Y))+channel])
			})
		})
	}
}

// shake smears the photo sideways.
func shake(length int) change {
	return resample(func(x, y int, at sampler) (mean float64) {
		for from := x - length/2; from <= x+length/2; from++ {
			mean += at(from, y) / float64(length)
		}
		return mean
	})
}

func curve(to func(level float64) float64) change {
	return func(photo image.Image, _ *rand.Rand) image.Image {
		return eachLevel(photo, func(_, _, _ int, level float64) float64 { return to(level) })
	}
}

// speckle sets a share of the values to black or white.
func speckle(share float64) change {
	return func(photo image.Image, random *rand.Rand) image.Image {
		return eachLevel(photo, func(_, _, _ int, level float64) float64 {
			if random.Float64() < share {
				return float64(255 * random.IntN(2))
			}
			return level
		})
	}
}

// stripes is the shadow of a blind.
func stripes(photo image.Image, _ *rand.Rand) image.Image {
	return eachLevel(photo, func(_, y, _ int, level float64) float64 {
		if y%16 < 5 {
			return 0.3 * level
		}
		return level
	})
}

// mask covers nose and mouth with the same pleated cloth for everyone.
func mask(photo image.Image, _ *rand.Rand) image.Image {
	return eachLevel(photo, func(x, y, channel int, level float64) float64 {
		if math.Hypot(float64(x-125)/48, float64(y-162)/36) < 1 {
			return 150 + 30*float64(channel) + 12*math.Sin(float64(y)/2)
		}
		return level
	})
}

// flare is the warm glow of a light beside the lens, over one half of the face.
func flare(photo image.Image, _ *rand.Rand) image.Image {
	return eachLevel(photo, func(x, y, channel int, level float64) float64 {
		distance := math.Hypot(float64(x-150), float64(y-105)) / 45
		return level + (200-35*float64(channel))*math.Exp(-distance*distance)
	})
}

// scratch draws 25 pale lines across the photo.
func scratch(photo image.Image, random *rand.Rand) image.Image {
	scratched := imaging.Clone(photo)
	for range 25 {
		x, y := 60+130*random.Float64(), 60+130*random.Float64()
		down, across := math.Sincos(math.Pi * random.Float64())
		for step := -60.0; step < 60; step++ {
			at := image.Pt(int(x+step*across), int(y+step*down))
			draw.Draw(scratched, image.Rectangle{at, at.Add(image.Pt(2, 2))}, image.NewUniform(color.Gray{Y: 235}), image.Point{}, draw.Src)
		}
	}
	return scratched
}

// fringe moves red and blue apart, as a poor lens or a misregistered print does.
func fringe(photo image.Image, _ *rand.Rand) image.Image {
	source := imaging.Clone(photo)
	return eachLevel(source, func(x, y, channel int, _ float64) float64 {
		column := min(max(x+5*(channel-1), 0), source.Rect.Dx()-1)
		return float64(source.Pix[source.PixOffset(column, y)+channel])
	})
}

// rain puts drops on the glass, each of which shows its surroundings small and upside down.
func rain(photo image.Image, random *rand.Rand) image.Image {
	const drops, radius = 25, 9
	source := imaging.Clone(photo)
	wet := imaging.Clone(photo)
	for range drops {
		centre := image.Pt(60+random.IntN(130), 60+random.IntN(130))
		for y := -radius; y <= radius; y++ {
			for x := -radius; x <= radius; x++ {
				if x*x+y*y <= radius*radius {
					wet.Set(centre.X+x, centre.Y+y, source.At(centre.X-2*x, centre.Y-2*y))
				}
			}
		}
	}
	return wet
}

// closeUp leaves a square of 1.8 eye distances.
func closeUp(photo image.Image, _ *rand.Rand) image.Image {
	return imaging.Resize(imaging.Crop(photo, image.Rect(87, 97, 163, 173)), 160, 160, imaging.Linear)
}

func cubed(level float64) float64 {
	share := level / 255
	return 255 * (share * share * share)
}
