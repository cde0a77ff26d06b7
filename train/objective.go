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

// objective adds up the losses of one batch. On photos it is GridFace's Eq. 9.
type objective struct {
	*learner
	s       *tensor.Scope
	total   tensor.Tensor
	figures []tensor.Named
}

func (o *objective) compute(b batch) {
	s := o.s
	switch {
	case o.stage.learns(priorModule):
		o.add("denoising", 1, o.prior.DenoisingLoss(s, o.faces(b)))
	case o.decoder != nil:
		sets := iagg.Pad(s, model.Matrix(s, b.features), b.lengths)
		o.add("reconstruction", 1, o.Aggregator.(*iagg.Paper).ReconstructionLoss(s, o.decoder, sets))
	case o.stage.cached():
		o.recognise(model.Matrix(s, b.features), b)
	case o.stage.recognises:
		rectified := o.rectify(b)
		o.recognise(s.With(o.modeOf(model.Backbone), func(s *tensor.Scope) tensor.Tensor { return o.Recognise(s, rectified) }), b)
	default:
		o.rectify(b)
	}
	o.note(totalFigure, o.total)
}

func (o *objective) faces(b batch) tensor.Tensor {
	return o.s.Images(b.pixels, o.Input.Height, o.Input.Width)
}

// modeOf keeps a module that does not learn from changing its statistics, while gradients still pass through it.
func (o *objective) modeOf(module string) tensor.Mode {
	mode := o.s.Mode()
	mode.Training = o.stage.learns(module)
	return mode
}

func (o *objective) rectify(b batch) tensor.Tensor {
	s, faces, weights := o.s, o.faces(b), o.settings.Loss
	if !o.stage.learns(model.Rectifier) {
		return s.With(o.modeOf(model.Rectifier), func(s *tensor.Scope) tensor.Tensor { return o.Rectify(s, faces) })
	}
	homographies := o.Rectifier.Forward(s, faces)
	rectified, corners := homographies.Warp(s, faces), homographies.Corners(s)
	o.add("deformation", weights.Deformation, gridface.DeformationLoss(s, corners))
	if weights.Undo > 0 {
		lines := o.Card.Rectifier.Grid + 1
		o.add("undo", weights.Undo, gridface.UndoLoss(s, corners, s.Floats(b.targets, faces.Size(0), 2, lines, lines)))
	}
	if o.prior != nil {
		o.add("prior", weights.Prior, o.prior.Loss(s, rectified))
	}
	o.note(coverageFigure, gridface.Coverage(s, corners))
	return rectified
}

func (o *objective) recognise(features tensor.Tensor, b batch) {
	s := o.s
	if o.stage.sets {
		sets := iagg.Pad(s, features, b.lengths)
		features = s.With(o.modeOf(model.Aggregator), func(s *tensor.Scope) tensor.Tensor { return iagg.Forward(s, o.Aggregator, sets) })
	}
	o.add("recognition", 1, o.head.Forward(s, features, b.labels))
	o.note(spreadFigure, s.With(tensor.Inference, func(s *tensor.Scope) tensor.Tensor {
		unit := features.Unit(s)
		return unit.Sub(s, unit.Mean(s, 0)).Square(s).Sum(s, 1).Mean(s)
	}))
}

func (o *objective) add(name string, weight float64, loss tensor.Tensor) {
	o.note(name, loss)
	weighted := loss.Times(o.s, weight)
	if o.total.Defined() {
		weighted = weighted.Add(o.s, o.total)
	}
	o.total = weighted
}

func (o *objective) note(name string, value tensor.Tensor) {
	o.figures = append(o.figures, tensor.Named{Name: name, Tensor: value})
}
