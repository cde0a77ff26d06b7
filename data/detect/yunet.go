package detect

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// yunet is the detector of Wu, Peng and Yu 2023. It was trained for faces of about 10 to 300 pixels.
type yunet struct {
	stages, laterals, heads [3]nn.Layer // by stride: 8, 16, 32
}

// The channels of a head: class, objectness, box, landmarks.
const classAt, objectAt, boxAt, pointsAt, headChannels = 0, 1, 2, 6, 16

func newYuNet(b nn.Builder, weights map[string][]byte) *yunet {
	load := func(names ...string) tensor.Tensor {
		var bytes []byte
		for _, name := range names {
			bytes = append(bytes, weights[name]...)
		}
		return b.Scope.FromArray(tensor.Array{DType: tensor.Float32, Shape: []int{len(bytes) / 4}, Bytes: bytes})
	}
	layers := 0
	conv := func(shape nn.ConvShape, weight, bias tensor.Tensor, relu bool) nn.Layer {
		layers++
		return nn.NewFrozenConv(b.At(layers), shape, weight, bias, relu)
	}
	// The weights that had batch norm folded in are named by number, in the order of their layers.
	number := 417
	numbered := func(shape nn.ConvShape) nn.Layer {
		number += 3
		return conv(shape, load(fmt.Sprint(number)), load(fmt.Sprint(number+1)), true)
	}
	pointwise := func(in, out int) nn.ConvShape { return nn.ConvShape{In: in, Out: out, Kernel: 1} }
	depthwise := func(channels int) nn.ConvShape {
		return nn.ConvShape{In: channels, Out: channels, Kernel: 3, Groups: channels}
	}
	unit := func(name string, in, out int) nn.Layer {
		return nn.Sequential{conv(pointwise(in, out), load(name+".conv1.weight"), load(name+".conv1.bias"), false), numbered(depthwise(out))}
	}
	block := func(index, in, out int) nn.Layer {
		return nn.Sequential{unit(fmt.Sprintf("backbone.model%d.conv1", index), in, in), unit(fmt.Sprintf("backbone.model%d.conv2", index), in, out)}
	}
	pool := nn.MaxPool(tensor.Window{Size: 2, Stride: 2})
	y := &yunet{stages: [3]nn.Layer{
		nn.Sequential{
			numbered(nn.ConvShape{In: 3, Out: 16, Kernel: 3, Stride: 2}), unit("backbone.model0.conv2", 16, 16), pool,
			block(1, 16, 32), block(2, 32, 64), pool, block(3, 64, 64),
		},
		nn.Sequential{pool, block(4, 64, 64)},
		nn.Sequential{pool, block(5, 64, 64)},
	}}
	for level := 2; level >= 0; level-- {
		y.laterals[level] = unit(fmt.Sprint("neck.lateral_convs.", level), 64, 64)
		// The four heads of a level run as one.
		joined := func(part string) tensor.Tensor {
			var names []string
			for _, head := range []string{"cls", "obj", "bbox", "kps"} {
				names = append(names, fmt.Sprintf("bbox_head.multi_level_%s.%d.%s", head, level, part))
			}
			return load(names...)
		}
		y.heads[level] = nn.Sequential{
			conv(pointwise(64, headChannels), joined("conv1.weight"), joined("conv1.bias"), false),
			conv(depthwise(headChannels), joined("conv2.weight"), joined("conv2.bias"), false),
		}
	}
	return y
}

// forward gives each level's cells as [1, rows, columns, headChannels], from the coarsest to the finest.
func (y *yunet) forward(s *tensor.Scope, x tensor.Tensor) (levels []tensor.Tensor) {
	var features [3]tensor.Tensor
	for level, stage := range y.stages {
		x = stage.Forward(s, x)
		features[level] = x
	}
	for level := 2; level >= 0; level-- {
		if level < 2 {
			x = features[level].Add(s, x.Doubled(s))
		}
		x = y.laterals[level].Forward(s, x)
		levels = append(levels, y.heads[level].Forward(s, x).Permute(s, 0, 2, 3, 1))
	}
	return levels
}

type criteria struct {
	minScore float64
	steady   bool // as in Search
}

// detect runs on a picture at its own size.
func (y *yunet) detect(picture *image.NRGBA, want criteria) (found []align.Detection, err error) {
	const coarsest = 32
	width, height := (picture.Rect.Dx()+coarsest-1)/coarsest*coarsest, (picture.Rect.Dy()+coarsest-1)/coarsest*coarsest
	bgr := make([]byte, 3*width*height)
	for row := range picture.Rect.Dy() {
		from, to := picture.Pix[row*picture.Stride:][:4*picture.Rect.Dx()], bgr[3*row*width:]
		for ; len(from) >= 4; from, to = from[4:], to[3:] {
			to[0], to[1], to[2] = from[2], from[1], from[0]
		}
	}
	err = tensor.Run(tensor.CPU, tensor.Inference, func(s *tensor.Scope) {
		for i, cells := range y.forward(s, s.Images(bgr, height, width)) {
			stride := coarsest >> i
			found = append(found, decode(cells.Floats(s), width/stride, stride, want.minScore)...)
		}
	})
	kept := suppress(found)
	for i := 0; want.steady && i < len(kept); i++ {
		kept[i].Landmarks = vote(kept[i], found)
	}
	return kept, err
}

// vote averages the landmarks of the detections that nearly coincide with best, and score nearly as well.
func vote(best align.Detection, all []align.Detection) (mean align.Landmarks) {
	const scoreRange = 0.1
	var total complex128
	for _, d := range all {
		if weight := complex(scoreRange-(best.Score-d.Score), 0); real(weight) > 0 && d.Overlap(best.Box) > 0.6 {
			for i, z := range d.Landmarks {
				mean[i] += weight * z
			}
			total += weight
		}
	}
	for i := range mean {
		mean[i] /= total
	}
	return mean
}

func decode(cells []float32, columns, stride int, minScore float64) (found []align.Detection) {
	sigmoid := func(x float32) float64 { return 1 / (1 + math.Exp(-float64(x))) }
	lowest := float32(-math.Log(1/(minScore*minScore) - 1)) // neither factor can be below the product
	for i := range len(cells) / headChannels {
		cell := cells[i*headChannels:]
		if min(cell[classAt], cell[objectAt]) < lowest {
			continue
		}
		point := func(at int) complex128 {
			return complex((float64(i%columns)+float64(cell[at]))*float64(stride), (float64(i/columns)+float64(cell[at+1]))*float64(stride))
		}
		width, height := math.Exp(float64(cell[boxAt+2]))*float64(stride), math.Exp(float64(cell[boxAt+3]))*float64(stride)
		d := align.Detection{
			X: real(point(boxAt)) - width/2, Y: imag(point(boxAt)) - height/2, Width: width, Height: height,
			Score: math.Sqrt(sigmoid(cell[classAt]) * sigmoid(cell[objectAt])),
		}
		for n := range d.Landmarks {
			d.Landmarks[n] = point(pointsAt + 2*n)
		}
		if d.Score >= minScore && d.Landmarks.FormFace() {
			found = append(found, d)
		}
	}
	return found
}

// suppress keeps the best of the detections that overlap.
func suppress(found []align.Detection) (kept []align.Detection) {
	slices.SortStableFunc(found, func(a, b align.Detection) int { return cmp.Compare(b.Score, a.Score) })
	for _, d := range found {
		if !slices.ContainsFunc(kept, func(k align.Detection) bool { return k.Overlap(d.Box) > 0.3 }) {
			kept = append(kept, d)
		}
	}
	return kept
}
