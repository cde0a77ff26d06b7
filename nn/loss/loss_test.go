package loss_test

import (
	"math"
	"testing"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/tensor"
)

func TestValuesByHand(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		// A's photos are at 0° and 90°; B is at 180°, and C at 60°.
		features, labels := s.Floats([]float32{2, 0, 0, 3, -1, 0, 0.5, float32(math.Sqrt(0.75))}, 4, 2), []int{0, 0, 1, 2}
		chord := func(degrees float64) float64 { return 2 * math.Sin(degrees*math.Pi/360) }
		violation := func(degrees float64) float64 { return chord(90) - chord(degrees) + 0.3 }
		one := s.Floats([]float32{0, 1}, 1, 2)
		margin := func(p loss.Penalty) float64 {
			return loss.Margin{Centres: s.Floats([]float32{1, 0, 0, -1}, 2, 2), Scale: 2, Penalty: p}.Forward(s, one, []int{0}).Float(s)
		}
		testkit.Near(t, []float64{
			loss.Triplet{Margin: 0.3}.Forward(s, features, labels).Float(s),
			loss.Triplet{Margin: 0.3, Hardest: true}.Forward(s, features, labels).Float(s),
			margin(loss.CosFace(0.4)),
			margin(loss.ArcFace(0.5)),
		}, []float64{
			(violation(60) + violation(90) + violation(30)) / 3,
			(violation(60) + violation(30)) / 2,
			math.Log1p(math.Exp(2 * (-1 + 0.4))),
			math.Log1p(math.Exp(2 * (-1 + math.Sin(0.5)))),
		}, 1e-5)
	})
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
		centres, labels := s.Normal(3, 5), []int{0, 1, 0, 2, 1, 0}
		for _, l := range []loss.Loss{
			loss.Triplet{Margin: 2}, loss.Triplet{Margin: 2, Hardest: true}, loss.Contrastive{Scale: 4, Margin: 0.1},
			loss.Softmax{Classifier: nn.NewLinear(b, 5, 3, true)},
			loss.Margin{Centres: centres, Scale: 4, Penalty: loss.CosFace(0.4)}, loss.Margin{Centres: centres, Scale: 4, Penalty: loss.ArcFace(0.5)},
		} {
			tensortest.CheckGradient(t, s, s.Normal(6, 5), 2e-3, 0.01, func(x tensor.Tensor) tensor.Tensor { return l.Forward(s, x, labels) })
		}
	})
}

func TestIdenticalFeaturesGiveFiniteGradients(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
		centres := s.Zeros(2, 3).Plus(s, 1)
		for _, l := range []loss.Loss{
			loss.Triplet{Margin: 0.3}, loss.Contrastive{Scale: 16},
			loss.Margin{Centres: centres, Scale: 64, Penalty: loss.ArcFace(0.5)}, loss.Margin{Centres: centres, Scale: 64, Penalty: loss.NewAdaFace(b, 0.4)},
		} {
			x := s.Zeros(4, 3).Plus(s, 1)
			x.SetTrainable(s, true)
			l.Forward(s, x, []int{0, 0, 1, 1}).Backward(s)
			testkit.Near(t, x.Grad(s).Floats(s), make([]float32, 12), 1e-2)
		}
	})
}
