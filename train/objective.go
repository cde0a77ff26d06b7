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

// objective adds up the losses of one chunk of a batch, and gives the features for the recognition loss, which spans all
// chunks. On photos the two are GridFace's Eq. 9.
type objective struct {
	*learner
	s        *tensor.Scope
	share    float64       // of the whole batch
	total    tensor.Tensor // absent if there is only recognition
	features tensor.Tensor
	figures  []figure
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
		o.aggregate(model.Matrix(s, b.features), b)
	case o.stage.recognises:
		rectified := o.rectify(b)
		o.aggregate(s.With(o.modeOf(model.Backbone), func(s *tensor.Scope) tensor.Tensor { return o.Recognise(s, rectified) }), b)
	default:
		o.rectify(b)
	}
	if o.total.Defined() {
		o.figures = append(o.figures, figure{totalFigure, o.total})
	}
}

func (o *objective) faces(b batch) tensor.Tensor {
	return o.s.Images(b.pixels, o.Input.Height, o.Input.Width)
}

// modeOf keeps a module that does not learn from changing its statistics, while gradients still pass through it.
func (o *objective) modeOf(module string) tensor.Mode {
	mode := o.s.Mode()
	mode.Training = mode.Training && o.stage.learns(module)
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

func (o *objective) aggregate(frames tensor.Tensor, b batch) {
	if o.features = frames; o.stage.sets {
		sets := iagg.Pad(o.s, frames, b.lengths)
		o.features = o.s.With(o.modeOf(model.Aggregator), func(s *tensor.Scope) tensor.Tensor { return iagg.Forward(s, o.Aggregator, sets) })
	}
}

// withGradients is the total, and a term that passes the chunk's rows of the recognition loss's gradients to its features.
func (o *objective) withGradients(s *tensor.Scope, gradients tensor.Tensor, chunk batch) tensor.Tensor {
	if !gradients.Defined() {
		return o.total
	}
	return o.plusTotal(s, o.features.Mul(s, gradients.Slice(s, 0, chunk.first, chunk.first+len(chunk.labels))).Sum(s))
}

func (o *objective) plusTotal(s *tensor.Scope, term tensor.Tensor) tensor.Tensor {
	if o.total.Defined() {
		return term.Add(s, o.total)
	}
	return term
}

func (o *objective) add(name string, weight float64, loss tensor.Tensor) {
	o.note(name, loss)
	o.total = o.plusTotal(o.s, loss.Times(o.s, weight*o.share))
}

func (o *objective) note(name string, mean tensor.Tensor) {
	o.figures = append(o.figures, figure{name, mean.Times(o.s, o.share)})
}
