// Package iagg implements "Input Aggregated Network for Face Video Representation" (Dong, Jia, Zhang and Pei 2016),
// and an adaptive form of its unit. Equation numbers are the paper's.
package iagg

import (
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Sets holds the frame features of B sets, padded at the end to T frames.
type Sets struct {
	Frames tensor.Tensor // [B, T, D]
	Mask   tensor.Tensor // [B, T, 1]: 1 for a frame and 0 for padding
	Place  tensor.Tensor // [B, T, 1]: how far through its whole set a frame is, between 0 and 1
}

// Whole takes frames [B, T, D] as sets without padding. It reads no size, so a trace of it leaves B and T free.
func Whole(s *tensor.Scope, frames tensor.Tensor) Sets {
	return masked(s, frames, frames.Slice(s, 2, 0, 1).OnesLike(s))
}

// Padding says how consecutive frames fall into B sets of up to T.
type Padding struct {
	Index tensor.Tensor // [B·T]: the frame at each place
	Mask  tensor.Tensor // as in Sets
}

// Pad cuts frames [N, D] into consecutive sets of the given lengths.
func Pad(s *tensor.Scope, frames tensor.Tensor, lengths []int) Sets {
	return NewPadding(s, lengths).Apply(s, frames)
}

// NewPadding is the half of Pad that copies from the host.
func NewPadding(s *tensor.Scope, lengths []int) Padding {
	longest := slices.Max(lengths)
	index, mask := make([]int, len(lengths)*longest), make([]float32, len(lengths)*longest)
	next := 0
	for set, length := range lengths {
		if length < 1 {
			tensor.Fail("a set has no frames")
		}
		for i := range length {
			index[set*longest+i], mask[set*longest+i] = next, 1
			next++
		}
	}
	return Padding{s.Ints(index), s.Floats(mask, len(lengths), longest, 1)}
}

// Apply is the other half.
func (p Padding) Apply(s *tensor.Scope, frames tensor.Tensor) Sets {
	padded := frames.To(s, tensor.Float32).Take(s, 0, p.Index).Reshape(s, p.Mask.Size(0), p.Mask.Size(1), -1)
	return masked(s, padded, p.Mask)
}

// Part takes frames [T, D] as those from position start of one set of total frames.
func Part(s *tensor.Scope, frames tensor.Tensor, start, total int) Sets {
	sets := Whole(s, frames.Unsqueeze(s, 0))
	sets.Place = sets.Mask.RunningSum(s, 1).Plus(s, float64(start)-0.5).Over(s, float64(total))
	return sets
}

func masked(s *tensor.Scope, frames, mask tensor.Tensor) Sets {
	return Sets{frames, mask, mask.RunningSum(s, 1).Plus(s, -0.5).Div(s, mask.Sum(s, 1))}
}

// Aggregator makes one vector of each set, in two halves, so that a long set can pass through in parts.
// Both halves must run in float32.
type Aggregator interface {
	// Summarise gives [B, K] sums over frames. The summaries of a set's parts add up to that of the set.
	Summarise(s *tensor.Scope, sets Sets) tensor.Tensor
	// Finish maps summaries to vectors [B, Traits().Size], not yet of unit length.
	Finish(s *tensor.Scope, summary tensor.Tensor) tensor.Tensor
	// Weigh gives each frame's share of its set [B, T, 1], up to a factor.
	Weigh(s *tensor.Scope, sets Sets) tensor.Tensor
	Traits() Traits
}

// Traits says what an aggregator gives and needs.
type Traits struct {
	Size      int // of its vectors
	Window    int // every part but a set's last must hold a multiple of this many frames
	MinFrames int // above 1, it sees only the differences between frames, and cannot take a photo
}

// Constructor builds an aggregator for frames of so many features.
type Constructor func(b nn.Builder, c config.Aggregator, features int) Aggregator

// Table holds the choices for aggregator.name. Each aggregator adds itself, in its own file.
var Table = config.NewTable[Constructor]("aggregator")

// New builds the aggregator that c names.
func New(b nn.Builder, c config.Aggregator, features int) Aggregator {
	return Table.Get(c.Name)(b, c, features)
}

// Forward gives the vectors of whole sets.
func Forward(s *tensor.Scope, a Aggregator, sets Sets) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor { return a.Finish(s, a.Summarise(s, sets)) })
}

func init() {
	Table.Add("mean", func(_ nn.Builder, _ config.Aggregator, features int) Aggregator { return Mean{features} })
}

// Mean pools the unit vectors of the frames.
type Mean struct{ Size int }

// Summarise adds the unit vectors.
func (Mean) Summarise(s *tensor.Scope, sets Sets) tensor.Tensor {
	return sets.Frames.Unit(s).Mul(s, sets.Mask).Sum(s, 1).Flatten(s, 1, 2)
}

// Finish has nothing to do, as only the direction counts.
func (Mean) Finish(_ *tensor.Scope, summary tensor.Tensor) tensor.Tensor { return summary }

// Weigh treats all frames alike.
func (Mean) Weigh(_ *tensor.Scope, sets Sets) tensor.Tensor { return sets.Mask }

// Traits allow any set.
func (m Mean) Traits() Traits { return Traits{Size: m.Size, Window: 1, MinFrames: 1} }
