package tensor_test

import (
	"runtime"
	"testing"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

type segmentBody = func(*tensor.Scope, []tensor.Tensor) []tensor.Tensor

func runSegment(s *tensor.Scope, graphs *tensor.Graphs, x tensor.Tensor, body segmentBody) (values []float32) {
	graphs.Run(s, []tensor.Tensor{x}, func(pass *tensor.Pass) { values = pass.Segment(s, []tensor.Tensor{x}, body)[0].Floats(s) })
	return values
}

func TestGraphsFollowTheirInputsTheSeedAndTheWeights(t *testing.T) {
	tensortest.NeedGPU(t)
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, weights *nn.Weights) {
		var graphs tensor.Graphs
		defer graphs.Close()
		layer, calls := nn.NewConvNormReLU(b, 8, 8, 3, 1), 0
		body := func(s *tensor.Scope, in []tensor.Tensor) []tensor.Tensor {
			calls++
			y := layer.Forward(s, in[0]).Flatten(s, 1, -1)
			return []tensor.Tensor{y.MatMul(s, y.T(s)).Add(s, s.Normal(1))}
		}
		for round := range 60 {
			if round == 40 {
				tensortest.Disturb(s, weights, 0.1)
			}
			x := s.Normal(2+round/12%2, 8, 4, 4)
			s.Seed(uint64(round))
			want := runSegment(s, nil, x, body)
			s.Seed(uint64(round))
			testkit.Near(t, runSegment(s, &graphs, x, body), want, 1e-4)
		}
		if replayed := 120 - calls; replayed < 20 {
			t.Errorf("only %d passes were replayed", replayed)
		}
	})
}

func TestAGraphRefusesValuesFromTheHostAndLeavesTheGPUUsable(t *testing.T) {
	tensortest.NeedGPU(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var graphs tensor.Graphs
	before := tensor.Live()
	err := tensor.Run(tensortest.Device, tensor.Inference, func(s *tensor.Scope) {
		for round := range 20 {
			runSegment(s, &graphs, s.Zeros(1), func(s *tensor.Scope, in []tensor.Tensor) []tensor.Tensor {
				return []tensor.Tensor{in[0].Exp(s).Add(s, s.Floats([]float32{float32(round)}, 1))}
			})
		}
	})
	testkit.Fails(t, err, "values from the host")
	if tensor.Live() != before || graphs.Recordings() != 0 {
		t.Error("the failed recording was kept")
	}
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		testkit.Near(t, s.Normal(3).Times(s, 0).Exp(s).Floats(s), []float32{1, 1, 1}, 0)
	})
}

func TestClipNorm(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		gradients := []tensor.Tensor{s.Floats([]float32{3, 4}, 2), s.Floats([]float32{12}, 1)}
		tensor.ClipNorm(s, gradients, 20)
		testkit.Near(t, tensor.Concat(s, 0, gradients...).Floats(s), []float32{3, 4, 12}, 0)
		tensor.ClipNorm(s, gradients, 1.3)
		testkit.Near(t, tensor.Concat(s, 0, gradients...).Floats(s), []float32{0.3, 0.4, 1.2}, 1e-6)
	})
}
