package iagg

import (
	"math"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Adaptive is the aggregation unit with W and b computed from the frames, as section 4 allows.
//
// W weighs each frame by a learned quality, and b is the weighted mean μ, which carries the identity.
// The pooled outer products C then correct μ in two ways: C·μ favours the frames that agree with the others, and
// the mapping unit adds a term in proportion to the trace of C. Both are zero for one frame, and both start at zero.
type Adaptive struct {
	d, groups int
	quality   nn.Layer
	agreement tensor.Tensor // [t, 1, 1]
	mapping   nn.Layer
	order     tensor.Tensor // 0 … t−1
}

func init() {
	Table.Add("adaptive", func(b nn.Builder, c config.Aggregator, features int) Aggregator { return NewAdaptive(b, c, features) })
}

// NewAdaptive starts as exact mean pooling.
func NewAdaptive(b nn.Builder, c config.Aggregator, features int) *Adaptive {
	fromZero := func(b nn.Builder, in, hidden, out int) nn.Layer {
		return nn.Sequential{
			nn.Dropout(0.1),
			nn.NewLinear(b.At(1), in, hidden, true),
			nn.ReLU,
			nn.NewLinearFrom(b.At(3), hidden, out, nn.Filled(0)),
		}
	}
	return &Adaptive{
		d: features, groups: c.Groups,
		quality:   fromZero(b.At("quality"), features+1, 64, 1),
		agreement: b.Parameter("agreement", nn.Filled(0), c.Groups, 1, 1),
		mapping:   fromZero(b.At("mapping"), features+1, c.Hidden, features),
		order:     b.Constant("order", counting(c.Groups), c.Groups),
	}
}

// entryScale brings the entries of a unit vector near the size that a layer's initialisation expects.
func (a *Adaptive) entryScale() float64 { return math.Sqrt(float64(a.d)) / 3 }

// Weigh judges each frame alone, by its direction and its length.
func (a *Adaptive) Weigh(s *tensor.Scope, sets Sets) tensor.Tensor {
	const limit = 8 // on the logarithm of a weight, so that sums over any number of frames stay finite
	length := sets.Frames.Norm(s, 2).AtLeast(s, 1e-6).Log(s)
	score := a.quality.Forward(s, tensor.Concat(s, 2, sets.Frames.Unit(s).Times(s, a.entryScale()), length))
	return score.Over(s, limit).Tanh(s).Times(s, limit).Exp(s).Mul(s, sets.Mask)
}

// Summarise gives, for each group, the weighted outer products of (frame, 1): the sums of orders 2, 1 and 0.
func (a *Adaptive) Summarise(s *tensor.Scope, sets Sets) tensor.Tensor {
	group := sets.Place.Times(s, float64(a.groups)).Floor(s).AtMost(s, float64(a.groups-1))
	weights := a.Weigh(s, sets).Mul(s, group.Equal(s, a.order).To(s, tensor.Float32)) // [B, T, t]
	frames := tensor.Concat(s, 2, sets.Frames.Unit(s), sets.Mask).Unsqueeze(s, 1)     // [B, 1, T, d+1]
	return frames.Mul(s, weights.T(s).Unsqueeze(s, 3)).T(s).MatMul(s, frames).Flatten(s, 1, 3)
}

// Finish corrects the weighted mean.
func (a *Adaptive) Finish(s *tensor.Scope, summary tensor.Tensor) tensor.Tensor {
	d := a.d
	sums := summary.Reshape(s, -1, a.groups, d+1, d+1)
	totals := sums.Slice(s, 2, d, d+1).Sum(s, 1) // [B, 1, 1, d+1]: Σw·(u, 1)
	weight := totals.Slice(s, 3, d, d+1)
	mean := totals.Slice(s, 3, 0, d).Div(s, weight)
	direction, squaredLength := mean.Unit(s), mean.Square(s).Sum(s, 3)

	// C·direction = Σw·((u − μ)·direction)·(u − μ) / Σw, without forming C.
	probe := tensor.Concat(s, 3, direction, mean.Norm(s, 3).Times(s, -1))
	moments := probe.MatMul(s, sums).Div(s, weight)
	pull := moments.Slice(s, 3, 0, d).Sub(s, moments.Slice(s, 3, d, d+1).Mul(s, mean))
	const agreementScale = 10 // C is small, and its coefficient would otherwise take too long to grow
	agreed := mean.Add(s, pull.Mul(s, a.agreement.Times(s, agreementScale)).Sum(s, 1))

	trace := squaredLength.Times(s, -1).Plus(s, 1)
	correction := a.mapping.Forward(s, tensor.Concat(s, 3, agreed.Unit(s).Times(s, a.entryScale()), trace))
	return agreed.Add(s, correction.Mul(s, trace).Over(s, a.entryScale())).Flatten(s, 1, 3)
}

// Traits allow any set.
func (a *Adaptive) Traits() Traits { return Traits{Size: a.d, Window: 1, MinFrames: 1} }
