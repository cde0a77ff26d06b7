package train

import (
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

// What goes into the forward pass and comes out of it. Graphs take both as lists.

// forwardInputs is a chunk of a batch on the device. What the stage does not need is absent.
type forwardInputs struct {
	pixels, features, targets tensor.Tensor
	padding                   iagg.Padding
}

func (l *learner) upload(s *tensor.Scope, b batch) (in forwardInputs) {
	if l.stage.input.cached {
		in.features = model.Matrix(s, b.features)
	} else {
		in.pixels = s.Pixels(b.pixels, l.settings.Input.Height, l.settings.Input.Width)
	}
	if l.stage.learns(model.Rectifier) && l.settings.Loss.Undo > 0 {
		lines := l.settings.Rectifier.Grid + 1
		in.targets = s.Floats(b.targets, b.images, 2, lines, lines)
	}
	if l.stage.input.sets {
		in.padding = iagg.NewPadding(s, b.lengths)
	}
	return in
}

func (in forwardInputs) list() []tensor.Tensor {
	return []tensor.Tensor{in.pixels, in.features, in.targets, in.padding.Index, in.padding.Mask}
}

func inputsFrom(list []tensor.Tensor) forwardInputs {
	return forwardInputs{list[0], list[1], list[2], iagg.Padding{Index: list[3], Mask: list[4]}}
}

// forwardOutputs is what the forward pass makes of a chunk. Any part may be absent.
type forwardOutputs struct {
	total    tensor.Tensor // of the losses other than recognition, which spans all chunks
	features tensor.Tensor // for the recognition loss
	figures  tensor.Tensor // one for each of the learner's figureNames
}

func (out forwardOutputs) list() []tensor.Tensor {
	return []tensor.Tensor{out.total, out.features, out.figures}
}

func outputsFrom(list []tensor.Tensor) forwardOutputs {
	return forwardOutputs{list[0], list[1], list[2]}
}
