package loss_test

import (
	"math"
	"math/rand/v2"
	"slices"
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
			return loss.Margin{Shard: tensortest.OnlyShard, Centres: s.Floats([]float32{1, 0, 0, -1}, 2, 2), Scale: 2, Penalty: p}.Forward(s, one, []int{0}).Float(s)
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
			loss.Margin{Shard: tensortest.OnlyShard, Centres: centres, Scale: 4, Penalty: loss.CosFace(0.4)}, loss.Margin{Shard: tensortest.OnlyShard, Centres: centres, Scale: 4, Penalty: loss.ArcFace(0.5)},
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
			loss.Margin{Shard: tensortest.OnlyShard, Centres: centres, Scale: 64, Penalty: loss.ArcFace(0.5)}, loss.Margin{Shard: tensortest.OnlyShard, Centres: centres, Scale: 64, Penalty: loss.NewAdaFace(b, 0.4)},
		} {
			x := s.Zeros(4, 3).Plus(s, 1)
			x.SetTrainable(s, true)
			l.Forward(s, x, []int{0, 0, 1, 1}).Backward(s)
			testkit.Near(t, x.Grad(s).Floats(s), make([]float32, 12), 1e-2)
		}
	})
}

func TestSampledClassesIncludeTheBatchs(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		centres, features, labels := s.Normal(40, 5), s.Normal(3, 5), []int{39, 7, 39}
		centres.SetTrainable(s, true)
		shard := *tensortest.OnlyShard
		shard.Sample, shard.Random = 0.25, rand.New(rand.NewPCG(1, 2))
		sampled := loss.Margin{Centres: centres, Shard: &shard, Scale: 4, Penalty: loss.ArcFace(0.5)}.Forward(s, features, labels)
		sampled.Backward(s)
		var used []int
		for class, size := range centres.Grad(s).Norm(s, 1).Floats(s) {
			if size > 0 {
				used = append(used, class)
			}
		}
		if len(used) != 10 || !slices.Contains(used, 7) || !slices.Contains(used, 39) {
			t.Fatalf("it used %v", used)
		}
		whole := loss.Margin{Centres: centres.Take(s, 0, s.Ints(used)), Shard: tensortest.OnlyShard, Scale: 4, Penalty: loss.ArcFace(0.5)}
		testkit.Near(t, sampled.Floats(s), whole.Forward(s, features, []int{9, slices.Index(used, 7), 9}).Floats(s), 1e-6)
	})
}
