package loss_test

import (
	"testing"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/tensor"
)

func TestTheDistilLossByHand(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
		l := loss.Table.Get("distil").New(b, loss.Spec{Anchors: &loss.Anchors{Vectors: [][]float32{{1, 0}, {0.6, 0.8}, {0, 1}}}})
		got := l.Forward(s, s.Floats([]float32{8, 6, -3, 4}, 2, 2), []int{1, 0}).Float(s)
		testkit.Near(t, []float64{got}, []float64{1 - (0.96-0.6)/2}, 1e-6)
	})
}
