// Package synthetic draws cartoon faces that differ in identity, pose and light. They show nobody real.
package synthetic

import (
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/seeded"
)

// Size is the side of a face, which is a standard crop size.
const Size = 112

// Write fills folder with a sub-folder of photos for each person. Another seed gives other people.
func Write(folder string, people, photos int, seed uint64) error {
	if err := data.MarkCrops(folder); err != nil {
		return err
	}
	return parallel.For(people, func(person int) error {
		for photo := range photos {
			path := filepath.Join(folder, fmt.Sprintf("synthetic-%d-%d", seed, person+1), fmt.Sprintf("%d.jpg", photo+1))
			err := atomicfile.Write(path, func(w io.Writer) error {
				return jpeg.Encode(w, Face(seed, person, photo), &jpeg.Options{Quality: 90})
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Face draws one photo of one person.
func Face(seed uint64, person, photo int) image.Image {
	head := newHead(seeded.Random(seed, "head", person))
	scene := newScene(seeded.Random(seed, fmt.Sprint("scene ", person), photo))
	picture := image.NewRGBA(image.Rect(0, 0, Size, Size))
	for y := range Size {
		for x := range Size {
			c := scene.colourAt(head, float64(x), float64(y))
			picture.SetRGBA(x, y, color.RGBA{level(c[0]), level(c[1]), level(c[2]), 255})
		}
	}
	return picture
}

type rgb [3]float64

func level(value float64) uint8 { return uint8(255 * min(max(value, 0), 1)) }

func (c rgb) times(gain float64) rgb { return rgb{c[0] * gain, c[1] * gain, c[2] * gain} }

// paint covers c with over where depth is positive, with a soft edge.
func (c rgb) paint(over rgb, depth float64) rgb {
	share := min(max(0.5+depth/0.03, 0), 1)
	return rgb{c[0] + share*(over[0]-c[0]), c[1] + share*(over[1]-c[1]), c[2] + share*(over[2]-c[2])}
}

func between(random *rand.Rand, low, high float64) float64 { return low + (high-low)*random.Float64() }

// head is an identity. Its features lie on a ball of radius 1, with y downwards.
type head struct {
	skin, hair, iris                          rgb
	width, hairline, fringe, beard            float64
	eyeGap, eyeSize, browHeight, browSlant    float64
	browWidth, nose, noseWidth, mouth, lipped float64
}

func newHead(r *rand.Rand) head {
	tone := between(r, 0.45, 1)
	shade := between(r, 0.1, 0.8)
	return head{
		skin:  rgb{0.98, between(r, 0.72, 0.82), between(r, 0.58, 0.7)}.times(tone),
		hair:  rgb{1, between(r, 0.5, 0.9), between(r, 0.25, 0.7)}.times(shade * shade),
		iris:  rgb{between(r, 0.1, 0.4), between(r, 0.15, 0.5), between(r, 0.1, 0.6)},
		width: between(r, 40, 49), hairline: between(r, -0.75, -0.48), fringe: between(r, -0.25, 0.25), beard: between(r, 0.62, 1.6),
		eyeGap: between(r, 0.32, 0.46), eyeSize: between(r, 0.11, 0.17), browHeight: between(r, 0.12, 0.22), browSlant: between(r, -0.3, 0.3),
		browWidth: between(r, 0.015, 0.045), nose: between(r, 0.14, 0.28), noseWidth: between(r, 0.08, 0.17),
		mouth: between(r, 0.22, 0.4), lipped: between(r, 0.035, 0.08),
	}
}

// ellipse is positive inside, by about the distance to the edge.
func ellipse(x, y, width, height float64) float64 {
	return (1 - math.Hypot(x/width, y/height)) * min(width, height)
}

func (h head) colourAt(x, y, z, smile float64) rgb {
	const eyeLine, mouthLine = -0.14, 0.55
	side := math.Abs(x) - h.eyeGap
	c := h.skin.paint(h.hair, y-h.beard)
	c = c.paint(h.skin.times(0.72), ellipse(x, y-h.nose, h.noseWidth, 0.06))
	c = c.paint(h.skin.times(0.88), ellipse(x, y-h.nose/2+0.04, 0.04, h.nose/2+0.06))
	c = c.paint(rgb{0.95, 0.95, 0.95}, ellipse(side, y-eyeLine, h.eyeSize, h.eyeSize/2))
	c = c.paint(h.iris, ellipse(side, y-eyeLine, h.eyeSize/2, h.eyeSize/2.3))
	c = c.paint(h.hair, ellipse(side, y-eyeLine+h.browHeight+h.browSlant*side, 0.2, h.browWidth))
	c = c.paint(rgb{h.skin[0] * 0.8, h.skin[1] * 0.45, h.skin[2] * 0.5}, ellipse(x, y-mouthLine+smile*x*x, h.mouth, h.lipped))
	return c.paint(h.hair, max(h.hairline+h.fringe*x+0.35*x*x-y, -z-0.1))
}

// scene is all that differs between photos of one person.
type scene struct {
	yaw, pitch, smile float64
	light, lightSide  float64
	placement         align.Similarity // from the picture to the head's middle, in pixels
	background        rgb
}

func newScene(r *rand.Rand) scene {
	roll := between(r, -0.06, 0.06)
	zoom := between(r, 0.96, 1.04)
	turn := complex(zoom*math.Cos(roll), zoom*math.Sin(roll))
	return scene{
		yaw: between(r, -0.45, 0.45), pitch: between(r, -0.15, 0.15), smile: between(r, -0.3, 0.9),
		light: between(r, 0.9, 1.1), lightSide: between(r, -0.15, 0.15),
		placement:  align.Similarity{Scale: turn, Shift: -turn * complex(between(r, 54, 58), between(r, 58, 62))},
		background: rgb{between(r, 0.65, 0.75), between(r, 0.7, 0.8), between(r, 0.75, 0.85)},
	}
}

func (s scene) colourAt(h head, column, row float64) rgb {
	const halfHeight = 58
	at := s.placement.Apply(complex(column, row))
	x, y := real(at)/h.width, imag(at)/halfHeight
	z := math.Sqrt(max(1-x*x-y*y, 0))
	turnedX, turnedZ := x*math.Cos(s.yaw)-z*math.Sin(s.yaw), x*math.Sin(s.yaw)+z*math.Cos(s.yaw)
	turnedY := y*math.Cos(s.pitch) - turnedZ*math.Sin(s.pitch)
	surface := h.colourAt(turnedX, turnedY, turnedZ, s.smile).times(s.light * (0.75 + 0.25*z + s.lightSide*x))
	return s.background.paint(surface, 1-math.Hypot(x, y))
}
