package model

import (
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// fitted runs a foreign module in the quickest way that it can take. One that flattens by view() cannot take channels-last,
// and one with operators that autocast does not know, such as a trace's own convolutions, cannot take bf16.
// Inference replaces those convolutions, so it is tried on its own.
func (m *Model) fitted(foreign nn.Layer) nn.Layer {
	rowMajor := nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
		return s.Plainly(func(s *tensor.Scope) tensor.Tensor { return foreign.Forward(s, x.RowMajor(s)) })
	})
	if m.Int8 && !m.runs(foreign) {
		tensor.Fail("this TorchScript module cannot run in int8: set precision=auto")
	}
	ways := []nn.Layer{foreign, rowMajor}
	if m.Mixed {
		ways = []nn.Layer{foreign, inFloat32(foreign), rowMajor, inFloat32(rowMajor)}
	}
	forInference := m.firstThatRuns(ways, func(way nn.Layer) nn.Layer { return way })
	forTraining := m.firstThatRuns(ways, plainly)
	return nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
		if s.IsFrozen() {
			return forInference.Forward(s, x)
		}
		return forTraining.Forward(s, x)
	})
}

// firstThatRuns leaves the last way untried: if that fails too, its user gets the cause.
func (m *Model) firstThatRuns(ways []nn.Layer, triedAs func(nn.Layer) nn.Layer) nn.Layer {
	for _, way := range ways[:len(ways)-1] {
		if m.runs(triedAs(way)) {
			return way
		}
	}
	return ways[len(ways)-1]
}

func (m *Model) runs(layer nn.Layer) bool {
	return m.Run(tensor.Inference, func(s *tensor.Scope) {
		layer.Forward(s, s.Zeros(1, 3, m.Input.Height, m.Input.Width).ChannelsLast(s))
	}) == nil
}

func plainly(layer nn.Layer) nn.Layer {
	return nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
		return s.Plainly(func(s *tensor.Scope) tensor.Tensor { return layer.Forward(s, x) })
	})
}

func inFloat32(layer nn.Layer) nn.Layer {
	return nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
		return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor { return layer.Forward(s, x) })
	})
}
