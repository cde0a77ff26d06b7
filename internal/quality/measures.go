package quality

import (
	"image"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Side is that of a portrait: an RGB crop on insightface's template, whatever size the model takes.
const Side = 112

// Parts of a portrait.
var (
	whole       = image.Rect(0, 0, Side, Side)
	inner       = image.Rect(28, 40, 84, 104) // from the brows to the chin, without hair or background
	betweenEyes = image.Rect(46, 36, 66, 62)
	aroundMouth = image.Rect(36, 76, 76, 104)
)

// A face's features are mostly level, so what is usual differs by direction.
var directions = []struct {
	step                        image.Point
	usualSharpness, usualDetail float64
}{
	{image.Pt(1, 0), 0.25, 0.61},
	{image.Pt(0, 1), 0.30, 0.89},
	{image.Pt(1, 1), 0.34, 1.25},
	{image.Pt(1, -1), 0.34, 1.25},
}

// measures describe a portrait, in levels of 0–255.
type measures struct {
	sharpness                float64 // fine detail over coarse, in the direction with the least; an ordinary photo has 1
	evenness                 float64 // fine detail in the direction with the least over that with the most; a smear has little
	brightness, contrast     float64
	noise                    float64 // as a share of the contrast
	clipped                  float64 // the share of the face that is white
	blankFace, blankPortrait float64 // the shares that are of one even colour
	mouthTint                float64 // how far the colour around the mouth is from that between the eyes, whatever their brightness
}

func measure(portrait []byte) measures {
	luma := lumaOf(portrait)
	smooth := luma.smoothed()
	var sharpness, detail []float64
	for _, direction := range directions {
		fine, coarse := smooth.detail(direction.step.Mul(2)), smooth.detail(direction.step.Mul(6))
		sharpness = append(sharpness, fine/coarse/direction.usualSharpness)
		detail = append(detail, fine/direction.usualDetail)
	}
	brightness, contrast := stat.PopMeanStdDev(over(inner, smooth.at), nil)
	return measures{
		sharpness:     slices.Min(sharpness),
		evenness:      slices.Min(detail) / slices.Max(detail),
		brightness:    brightness,
		contrast:      contrast,
		noise:         luma.noise() / max(contrast, 1),
		clipped:       luma.clipped(),
		blankFace:     luma.blank(inner),
		blankPortrait: luma.blank(whole),
		mouthTint:     floats.Distance(chromaticity(portrait, aroundMouth), chromaticity(portrait, betweenEyes), 1),
	}
}

// chromaticity is the share of red, green and blue in an area's mean colour.
func chromaticity(portrait []byte, area image.Rectangle) []float64 {
	const floor = 8 // keeps the noise of a dark area from passing for colour
	colour := make([]float64, 3)
	for channel := range colour {
		levels := over(area, func(at image.Point) float64 { return float64(portrait[3*(at.Y*Side+at.X)+channel]) })
		colour[channel] = stat.Mean(levels, nil) + floor
	}
	floats.Scale(1/floats.Sum(colour), colour)
	return colour
}

// plane is one value for each pixel of a portrait, row by row.
type plane []float64

func (p plane) at(point image.Point) float64 { return p[point.Y*Side+point.X] }

func over(area image.Rectangle, value func(image.Point) float64) []float64 {
	values := make([]float64, 0, area.Dx()*area.Dy())
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			values = append(values, value(image.Pt(x, y)))
		}
	}
	return values
}

func lumaOf(portrait []byte) plane {
	luma := make(plane, 0, Side*Side)
	for rgb := range slices.Chunk(portrait, 3) {
		luma = append(luma, 0.299*float64(rgb[0])+0.587*float64(rgb[1])+0.114*float64(rgb[2]))
	}
	return luma
}

// smoothed averages each 3×3 pixels, so that noise does not pass for detail. It leaves the outermost at 0.
func (p plane) smoothed() plane {
	smooth := make(plane, len(p))
	for i := Side + 1; i < len(p)-Side-1; i++ {
		for _, row := range [3]int{i - Side, i, i + Side} {
			smooth[i] += (p[row-1] + p[row] + p[row+1]) / 9
		}
	}
	return smooth
}

// curvature is the second difference over a step.
func (p plane) curvature(at, step image.Point) float64 {
	return p.at(at.Sub(step)) - 2*p.at(at) + p.at(at.Add(step))
}

func (p plane) detail(step image.Point) float64 {
	sizes := over(inner, func(at image.Point) float64 { return math.Abs(p.curvature(at, step)) })
	return stat.Mean(sizes, nil) + 1e-3
}

// noise is the deviation that Immerkær's mask gives, by its median so that edges do not count.
func (p plane) noise() float64 {
	const maskNorm, normalMedian = 6, 0.6745
	right, down := image.Pt(1, 0), image.Pt(0, 1)
	responses := over(inner, func(at image.Point) float64 {
		return math.Abs(p.curvature(at.Sub(down), right) - 2*p.curvature(at, right) + p.curvature(at.Add(down), right))
	})
	slices.Sort(responses)
	return responses[len(responses)/2] / maskNorm / normalMedian
}

func (p plane) clipped() float64 {
	const white = 245
	levels := over(inner, p.at)
	count := len(levels)
	return float64(len(slices.DeleteFunc(levels, func(level float64) bool { return level <= white }))) / float64(count)
}

// blank is the share of an area's small blocks that are more even than skin ever is.
func (p plane) blank(area image.Rectangle) float64 {
	const side, evenDeviation = 4, 0.2
	even := 0
	for y := area.Min.Y; y < area.Max.Y; y += side {
		for x := area.Min.X; x < area.Max.X; x += side {
			if stat.PopStdDev(over(image.Rect(x, y, x+side, y+side), p.at), nil) < evenDeviation {
				even++
			}
		}
	}
	return float64(even*side*side) / float64(area.Dx()*area.Dy())
}
