package train

import (
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Figures that are measured in each step beside the losses.
const (
	totalFigure    = "loss"
	spreadFigure   = "spread"   // the variance of a batch's unit vectors
	coverageFigure = "coverage" // the share of the face that the warp reads
)

// objective is the forward pass over one chunk of a batch. A stage's kind says which of the functions below it runs.
type objective struct {
	s       *tensor.Scope
	stage   stage
	model   *model.Model
	prior   *gridface.Prior
	decoder nn.Layer
	weights config.Loss
	share   float64 // of the whole batch

	in      forwardInputs
	out     forwardOutputs
	names   []string
	figures []tensor.Tensor
}

// embedPhotos is GridFace's Eq. 9: the rectifier's losses, and the features that go into the recognition loss.
func embedPhotos(o *objective) {
	rectified := o.rectify()
	o.out.features = o.s.With(o.modeOf(model.Backbone), func(s *tensor.Scope) tensor.Tensor { return o.model.ForwardBackbone(s, rectified) })
}

func embedSets(o *objective) {
	embedPhotos(o)
	o.aggregate(o.out.features)
}

func aggregateCached(o *objective) { o.aggregate(o.in.features) }

func rectifyAlone(o *objective) { o.rectify() }

func denoise(o *objective) {
	o.addLoss("denoising", 1, o.prior.DenoisingLoss(o.s, o.in.pixels.AsImages(o.s)))
}

func reconstruct(o *objective) {
	sets := o.in.padding.Apply(o.s, o.in.features)
	o.addLoss("reconstruction", 1, o.model.Aggregator.(*iagg.Paper).ReconstructionLoss(o.s, o.decoder, sets))
}

// rectify adds the rectifier's losses if it learns. The faces are absent if nothing will look at them.
func (o *objective) rectify() (rectified tensor.Tensor) {
	s := o.s
	faces := o.in.pixels.AsImages(s)
	if !o.stage.learns(model.Rectifier) {
		return s.With(o.modeOf(model.Rectifier), func(s *tensor.Scope) tensor.Tensor { return o.model.Rectify(s, faces) })
	}
	homographies := o.model.Rectifier.Forward(s, faces)
	if o.stage.recognises || o.prior != nil {
		rectified = homographies.Warp(s, faces)
	}
	corners := homographies.Corners(s)
	o.addLoss("deformation", o.weights.Deformation, gridface.DeformationLoss(s, corners))
	if o.weights.Undo > 0 {
		o.addLoss("undo", o.weights.Undo, gridface.UndoLoss(s, corners, o.in.targets))
	}
	if o.prior != nil {
		o.addLoss("prior", o.weights.Prior, o.prior.Loss(s, rectified))
	}
	o.measure(coverageFigure, gridface.Coverage(s, corners))
	return rectified
}

func (o *objective) aggregate(frames tensor.Tensor) {
	sets := o.in.padding.Apply(o.s, frames)
	o.out.features = o.s.With(o.modeOf(model.Aggregator), func(s *tensor.Scope) tensor.Tensor { return iagg.Forward(s, o.model.Aggregator, sets) })
}

// modeOf keeps a module that does not learn from changing its statistics, while gradients still pass through it.
// An anchored backbone keeps them too, as new ones would move every vector.
func (o *objective) modeOf(module string) tensor.Mode {
	mode := o.s.Mode()
	mode.Training = mode.Training && o.stage.learns(module) && (module != model.Backbone || !o.stage.needsAnchors())
	return mode
}

func (o *objective) addLoss(name string, weight float64, loss tensor.Tensor) {
	o.measure(name, loss)
	o.out.total = plus(o.s, o.out.total, loss.Times(o.s, weight*o.share))
}

func (o *objective) measure(name string, mean tensor.Tensor) {
	o.names = append(o.names, name)
	o.figures = append(o.figures, mean.Detach(o.s).Times(o.s, o.share))
}

// forward runs the stage's objective on a chunk that is a share of the whole batch.
func (l *learner) forward(s *tensor.Scope, in forwardInputs, share float64) forwardOutputs {
	o := &objective{
		s: s, stage: l.stage, model: l.networks.model, prior: l.networks.prior, decoder: l.head.decoder,
		weights: l.settings.Loss, share: share, in: in,
	}
	l.stage.forward(o)
	if o.out.total.Defined() {
		l.figureNames = slices.Concat(o.names, []string{totalFigure})
		o.out.figures = asVector(s, append(o.figures, o.out.total)...)
	}
	return o.out
}

// lossWith is the total, and a term that passes the recognition loss's gradients to the features.
func (out forwardOutputs) lossWith(s *tensor.Scope, gradients tensor.Tensor) tensor.Tensor {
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
