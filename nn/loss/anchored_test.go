package loss_test

import (
	"math"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/tensor"
)

func TestTheAnchoredLossByHand(t *testing.T) {
	anchors := &loss.Anchors{
		Vectors: [][]float32{{1, 0}, {0.6, 0.8}, {0, 1}, {-1, 0}},
		People:  []int{0, 0, 1, 1},
		IsKnown: []bool{true, true, false, true},
	}
	// The first face is of photo 0, covered, and scores 0.8, 0.96, 0.6 and -0.8. The second is of photo 2, and scores -0.6, 0.28, 0.8 and 0.6.
	missed := func(positive float64, negatives [2]float64) float64 {
		return math.Log(1 + math.Exp(2*(negatives[0]-positive)) + math.Exp(2*(negatives[1]-positive)))
	}
	want := (missed(0.96, [2]float64{0.6, -0.8})+missed(0.6, [2]float64{-0.6, 0.28}))/2 + 5*0.3*(1-0.8)
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
		l := loss.Table.Get("anchored").New(b, loss.Spec{Settings: config.Loss{Scale: 2, Hold: 5}, Features: 2, Anchors: anchors})
		got := l.Forward(s, s.Floats([]float32{8, 6, -3, 4}, 2, 2), []int{loss.AnchorLabel(0, true), loss.AnchorLabel(2, false)}).Float(s)
		if math.Abs(got-want) > 1e-5 {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
