package nn

import "github.com/gridface/gridface/tensor"

// FoldedConv is a convolution, a batch normalisation and an activation as one operator, for inference.
// The bias, the norm's tensors and the activation may be absent.
type FoldedConv struct {
	Weight, Bias tensor.Tensor
	Geometry     tensor.Conv
	Norm         tensor.Norm
	Activation   tensor.Activation

	prepared    *tensor.FrozenConv
	preparedFor tensor.WeightsVersion
}

// Fold makes the layer, whose prepared weights end with the builder's.
func (b Builder) Fold(parts FoldedConv) *FoldedConv {
	b.weights.cleanups = append(b.weights.cleanups, func() { parts.prepared.Close() })
	return &parts
}

// Forward prepares the weights again whenever they may have changed.
func (c *FoldedConv) Forward(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
	if version := s.WeightsVersion(); c.prepared == nil || version != c.preparedFor {
		s.In(s.Mode(), func(s *tensor.Scope) {
			weight, bias := c.withNorm(s)
			prepared := tensor.NewFrozenConv(s, weight, bias, c.Geometry, c.Activation)
			c.prepared.Close()
			c.prepared, c.preparedFor = prepared, version
		})
	}
	return c.prepared.Forward(s, x)
}

func (c *FoldedConv) withNorm(s *tensor.Scope) (weight, bias tensor.Tensor) {
	bias = c.Bias
	if !bias.Defined() {
		bias = s.Zeros(c.Weight.Size(0))
	}
	if !c.Norm.Weight.Defined() {
		return c.Weight, bias
	}
	scale := c.Norm.Weight.Div(s, c.Norm.Variance.Plus(s, tensor.NormEpsilon).Sqrt(s))
	return c.Weight.Mul(s, scale.Reshape(s, -1, 1, 1, 1)), c.Norm.Bias.Add(s, bias.Sub(s, c.Norm.Mean).Mul(s, scale))
}
