package onnxnet

import (
	"slices"

	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// foldConvolutions joins each plain convolution with the batch norm and the activation that alone read its result.
func (n *network) foldConvolutions(b nn.Builder, readers map[int]int) {
	for i := range n.steps {
		layer, isPlain := plainConvolution(n.call(b.Scope, n.steps[i], n.fixed))
		if !isPlain {
			continue
		}
		last := i
		next := func(op string) (call, bool) {
			if last+1 == len(n.steps) {
				return call{}, false
			}
			st, result := n.steps[last+1], n.steps[last].output
			c := n.call(b.Scope, st, n.fixed)
			return c, st.node.GetOpType() == op && readers[result] == 1 && slices.Index(st.inputs, result) == 0
		}
		if c, follows := next("BatchNormalization"); follows {
			layer.Norm = c.norm()
			last++
		}
		if _, follows := next("Relu"); follows {
			layer.Activation.ReLU = true
			last++
		} else if c, follows := next("PRelu"); follows && c.has(1) && isByChannel(c.inputs[1].shape(), 4) {
			layer.Activation.Slopes = c.weight(1)
			last++
		}
		n.steps[i].folded = b.Fold(layer)
		if c, follows := next("Clip"); follows {
			n.steps[i].folded = clipped(n.steps[i].folded, c)
			last++
		}
		n.steps[i].foldedSteps = last - i
	}
}

func clipped(layer nn.Layer, clip call) nn.Func {
	low, high := clip.clipLimits()
	return func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
		x = layer.Forward(s, x)
		x.ClampInPlace(s, low, high)
		return x
	}
}

// plainConvolution is a square one, evenly padded and without dilation.
func plainConvolution(c call) (layer nn.FoldedConv, isPlain bool) {
	if c.GetOpType() != "Conv" || !c.has(1) || c.weight(1).Size(-1) != c.weight(1).Size(-2) {
		return layer, false
	}
	common := func(name string, absent int) int {
		values := slices.Compact(c.ints(name))
		isPlain = isPlain && len(values) <= 1
		return append(values, absent)[0]
	}
	isPlain = slices.Contains([]string{"", "NOTSET", "VALID"}, c.text("auto_pad"))
	geometry := tensor.Conv{Stride: common("strides", 1), Pad: common("pads", 0), Groups: c.intOr("group", 1)}
	dilation := common("dilations", 1)
	return nn.FoldedConv{Weight: c.weight(1), Bias: c.weight(2), Geometry: geometry}, isPlain && dilation == 1
}
