package train

import (
	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

// Figures that are measured in each step beside the losses.
const (
	totalFigure    = "loss"
	spreadFigure   = "spread"   // the variance of a batch's unit vectors
	coverageFigure = "coverage" // the share of the face that the warp reads
)

// inputs is a chunk of a batch on the device. What the stage does not need is absent.
type inputs struct {
	pixels, features, targets tensor.Tensor
	padding                   iagg.Padding
}

func (l *learner) upload(s *tensor.Scope, b batch) (in inputs) {
	if l.stage.cached() {
		in.features = model.Matrix(s, b.features)
	} else {
		in.pixels = s.Pixels(b.pixels, l.Input.Height, l.Input.Width)
	}
	if l.stage.learns(model.Rectifier) && l.settings.Loss.Undo > 0 {
		lines := l.Card.Rectifier.Grid + 1
		in.targets = s.Floats(b.targets, b.images, 2, lines, lines)
	}
	if l.stage.sets {
		in.padding = iagg.NewPadding(s, b.lengths)
	}
	return in
}

func (in inputs) list() []tensor.Tensor {
	return []tensor.Tensor{in.pixels, in.features, in.targets, in.padding.Index, in.padding.Mask}
}

func inputsFrom(list []tensor.Tensor) inputs {
	return inputs{list[0], list[1], list[2], iagg.Padding{Index: list[3], Mask: list[4]}}
}

// outputs is what the forward pass makes of a chunk. Any part may be absent.
type outputs struct {
	total    tensor.Tensor // of the losses other than recognition, which spans all chunks
	features tensor.Tensor // for the recognition loss
	figures  tensor.Tensor // one for each of the learner's figureNames
}

func (out outputs) list() []tensor.Tensor {
	return []tensor.Tensor{out.total, out.features, out.figures}
}

func outputsFrom(list []tensor.Tensor) outputs { return outputs{list[0], list[1], list[2]} }

// lossWith is the total, and a term that passes the recognition loss's gradients to the features.
// On photos the two are GridFace's Eq. 9.
func (out outputs) lossWith(s *tensor.Scope, gradients tensor.Tensor) tensor.Tensor {
	if !gradients.Defined() {
		return out.total
	}
	return plus(s, out.total, out.features.Mul(s, gradients).Sum(s))
}

// plus allows an absent total.
func plus(s *tensor.Scope, total, term tensor.Tensor) tensor.Tensor {
	if total.Defined() {
		return term.Add(s, total)
	}
	return term
}

// forward takes a chunk that is a share of the whole batch.
func (l *learner) forward(s *tensor.Scope, in inputs, share float64) outputs {
	o := &objective{learner: l, s: s, in: in, share: share}
	o.compute()
	if o.out.total.Defined() {
		o.names, o.figures = append(o.names, totalFigure), append(o.figures, o.out.total)
		o.out.figures = asVector(s, o.figures...)
	}
	l.figureNames = o.names
	return o.out
}

// objective adds up the losses of one chunk.
type objective struct {
	*learner
	s       *tensor.Scope
	in      inputs
	share   float64
	out     outputs
	names   []string
	figures []tensor.Tensor
}

func (o *objective) compute() {
	s := o.s
	switch {
	case o.stage.learns(priorModule):
		o.add("denoising", 1, o.prior.DenoisingLoss(s, o.in.pixels.AsImages(s)))
	case o.decoder != nil:
		sets := o.in.padding.Apply(s, o.in.features)
		o.add("reconstruction", 1, o.Aggregator.(*iagg.Paper).ReconstructionLoss(s, o.decoder, sets))
	case o.stage.cached():
		o.aggregate(o.in.features)
	case o.stage.recognises:
		rectified := o.rectify()
		o.aggregate(s.With(o.modeOf(model.Backbone), func(s *tensor.Scope) tensor.Tensor { return o.Recognise(s, rectified) }))
	default:
		o.rectify()
	}
}

// modeOf keeps a module that does not learn from changing its statistics, while gradients still pass through it.
func (o *objective) modeOf(module string) tensor.Mode {
	mode := o.s.Mode()
	mode.Training = mode.Training && o.stage.learns(module)
	return mode
}

func (o *objective) rectify() tensor.Tensor {
	s, faces, weights := o.s, o.in.pixels.AsImages(o.s), o.settings.Loss
	if !o.stage.learns(model.Rectifier) {
		return s.With(o.modeOf(model.Rectifier), func(s *tensor.Scope) tensor.Tensor { return o.Rectify(s, faces) })
	}
	homographies := o.Rectifier.Forward(s, faces)
	corners := homographies.Corners(s)
	var rectified tensor.Tensor
	if o.stage.recognises || o.prior != nil {
		rectified = homographies.Warp(s, faces)
	}
	o.add("deformation", weights.Deformation, gridface.DeformationLoss(s, corners))
	if weights.Undo > 0 {
		o.add("undo", weights.Undo, gridface.UndoLoss(s, corners, o.in.targets))
	}
	if o.prior != nil {
		o.add("prior", weights.Prior, o.prior.Loss(s, rectified))
	}
	o.note(coverageFigure, gridface.Coverage(s, corners))
	return rectified
}

func (o *objective) aggregate(frames tensor.Tensor) {
	o.out.features = frames
	if o.stage.sets {
		sets := o.in.padding.Apply(o.s, frames)
		o.out.features = o.s.With(o.modeOf(model.Aggregator), func(s *tensor.Scope) tensor.Tensor { return iagg.Forward(s, o.Aggregator, sets) })
	}
}

func (o *objective) add(name string, weight float64, loss tensor.Tensor) {
	o.note(name, loss)
	o.out.total = plus(o.s, o.out.total, loss.Times(o.s, weight*o.share))
}

func (o *objective) note(name string, mean tensor.Tensor) {
	o.names, o.figures = append(o.names, name), append(o.figures, mean.Detach(o.s).Times(o.s, o.share))
}
