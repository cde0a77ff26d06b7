package iagg

import (
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Paper is the aggregation unit and the mapping unit as published.
//
// W fixes the number of frames at n. So a set is cut into consecutive windows of n frames, a shorter last one is
// stretched to n by repeating frames, and the windows' matrices are averaged by the frames that each holds.
type Paper struct {
	config.Aggregator
	d           int
	reduce      nn.Layer
	w, b        tensor.Tensor
	steps       tensor.Tensor // 0 … n−1
	standardise nn.Layer
	mapping     nn.Layer
}

func init() {
	Table.Add("paper", func(b nn.Builder, c config.Aggregator, features int) Aggregator { return NewPaper(b, c, features) })
}

// NewPaper starts with W the identity and b zero, where the unit is the covariance.
func NewPaper(b nn.Builder, c config.Aggregator, features int) *Paper {
	p := &Paper{Aggregator: c, d: min(features, c.Reduce), reduce: nn.Same}
	if p.d < features { // the job of the paper's layer 5.5, for wider backbones
		p.reduce = nn.NewLinear(b.At("reduce"), features, p.d, false)
	}
	p.w = b.Parameter("W", func(s *tensor.Scope, shape []int) tensor.Tensor {
		return s.Floats(nn.Identity(shape[0], shape[1]), shape...)
	}, c.Window, c.Vectors)
	p.b = b.Parameter("b", nn.Filled(0), p.d, c.Vectors)
	p.steps = b.Constant("steps", counting(c.Window), c.Window)
	p.standardise = nn.NewBatchNorm(b.At("standardise"), p.matrixSize())
	p.mapping = perceptron(b.At("mapping"), p.matrixSize(), c.Hidden, c.Features) // Eq. 7
	return p
}

func counting(n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(i)
	}
	return values
}

func perceptron(b nn.Builder, in, hidden, out int) nn.Layer {
	return nn.Sequential{nn.NewLinear(b.At(0), in, hidden, true), nn.ReLU, nn.NewLinear(b.At(2), hidden, out, true)}
}

func (p *Paper) matrixSize() int { return p.Groups * p.d * p.d }

// Summarise gives the windows' matrices, each times its number of frames, and then the number of frames.
func (p *Paper) Summarise(s *tensor.Scope, sets Sets) tensor.Tensor {
	n, length := float64(p.Window), sets.Mask.Sum(s, 1)
	starts := sets.Mask.OnesLike(s).RunningSum(s, 1).Plus(s, -1).Every(s, 1, p.Window) // [B, windows, 1]
	held := length.Sub(s, starts).Clamp(s, 0, n)
	picks := starts.Add(s, held.Mul(s, p.steps.Plus(s, 0.5)).Over(s, n).Floor(s)) // [B, windows, n]

	frames := p.reduce.Forward(s, sets.Frames.Unit(s))
	index := picks.To(s, tensor.Int64).Flatten(s, 1, 2).Unsqueeze(s, 2).Expand(s, -1, -1, p.d)
	windows := frames.Gather(s, 1, index).Reshape(s, -1, p.Window, p.d)
	matrices := Unit(s, windows, p.w, p.b, p.Groups).ReshapeAs(s, held.Expand(s, -1, -1, p.matrixSize()))
	return tensor.Concat(s, 2, held.T(s).MatMul(s, matrices), length).Flatten(s, 1, 2)
}

// point is the input of the mapping unit. Its entries differ widely in scale, so they are standardised.
func (p *Paper) point(s *tensor.Scope, summary tensor.Tensor) tensor.Tensor {
	size := p.matrixSize()
	matrices := summary.Slice(s, 1, 0, size).Div(s, summary.Slice(s, 1, size, size+1))
	// A chunk, or one process's part of a batch, may hold too few sets for statistics of its own. It takes the running ones.
	const fewestSets = 4
	mode := s.Mode()
	mode.Training = mode.Training && summary.Size(0) >= fewestSets
	return s.With(mode, func(s *tensor.Scope) tensor.Tensor {
		// Unit vectors make the entries so small that the normalisation's epsilon would swamp them.
		return p.standardise.Forward(s, matrices.Times(s, float64(p.d)))
	})
}

// Finish is the mapping unit.
func (p *Paper) Finish(s *tensor.Scope, summary tensor.Tensor) tensor.Tensor {
	return p.mapping.Forward(s, p.point(s, summary))
}

// Weigh treats all frames alike: W depends on a frame's place, not on its content.
func (p *Paper) Weigh(_ *tensor.Scope, sets Sets) tensor.Tensor { return sets.Mask }

// Traits ask for a frame in each group, and two at least.
func (p *Paper) Traits() Traits {
	return Traits{Size: p.Features, Window: p.Window, MinFrames: max(2, p.Groups)}
}

// NewDecoder is F′, the mirror image of the mapping unit, needed only to pre-train it.
func (p *Paper) NewDecoder(b nn.Builder) nn.Layer {
	return perceptron(b, p.Features, p.Hidden, p.matrixSize())
}

// ReconstructionLoss is Eq. 8 as a mean over entries; the optimiser's weight decay is its second term.
// No gradient reaches W and b, which stay at their start in this stage.
func (p *Paper) ReconstructionLoss(s *tensor.Scope, decoder nn.Layer, sets Sets) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		point := p.point(s, p.Summarise(s, sets)).Detach(s)
		return decoder.Forward(s, p.mapping.Forward(s, point)).Sub(s, point).Square(s).Mean(s)
	})
}
