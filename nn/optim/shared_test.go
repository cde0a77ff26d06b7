package optim

import (
	"testing"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// rankOf is a process whose peers add nothing, so that a test sees its own part.
type rankOf struct{ rank, size int }

func (r rankOf) Rank() int                                              { return r.rank }
func (r rankOf) Size() int                                              { return r.size }
func (rankOf) AllReduce(_ *tensor.Scope, t tensor.Tensor) tensor.Tensor { return t }

func TestThePartsOfAllProcessesAddUpToMuonsDirections(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		gradients := []tensor.Tensor{s.Normal(8, 4, 3, 3).ChannelsLast(s), s.Normal(20, 6), s.Normal(8, 4, 3, 3).ChannelsLast(s), s.Normal(5, 9)}
		want := orthogonalised(s, gradients)
		for _, size := range []int{2, 3, 6} {
			sums := make([]tensor.Tensor, len(want))
			for i := range sums {
				sums[i] = want[i].ZerosLike(s)
			}
			for rank := range size {
				tensor.AddAll(s, sums, orthogonalisedTogether(s, gradients, rankOf{rank, size}), 1)
			}
			for i := range sums {
				testkit.Near(t, sums[i].Floats(s), want[i].Floats(s), 1e-4)
			}
		}
		if hands := deal(gradients, 2); len(hands[0]) != 2 || len(hands[1]) != 2 {
			t.Errorf("two processes get %v", hands)
		}
	})
}
