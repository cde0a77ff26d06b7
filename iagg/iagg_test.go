package iagg_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/backbone"
	"github.com/gridface/gridface/tensor"
)

const d = 6

func build(s *tensor.Scope, b nn.Builder, weights *nn.Weights, name string, groups int) iagg.Aggregator {
	a := iagg.New(b, config.Aggregator{Name: name, Groups: groups, Hidden: 8, Window: 4, Vectors: 4, Reduce: 5, Features: 7}, d)
	tensortest.Disturb(s, weights, 0.2)
	return a
}

func vectorOf(s *tensor.Scope, a iagg.Aggregator, frames tensor.Tensor) []float32 {
	return iagg.Forward(s, a, iagg.Whole(s, frames.Unsqueeze(s, 0))).Unit(s).Floats(s)
}

func dense(s *tensor.Scope, t tensor.Tensor, rows, columns int) *mat.Dense {
	m := mat.NewDense(rows, columns, nil)
	for i, value := range t.Floats(s) {
		m.Set(i/columns, i%columns, float64(value))
	}
	return m
}

func fromDense(s *tensor.Scope, m mat.Matrix) tensor.Tensor {
	rows, columns := m.Dims()
	values := make([]float32, rows*columns)
	for i := range values {
		values[i] = float32(m.At(i/columns, i%columns))
	}
	return s.Floats(values, rows, columns)
}

func TestUnitByHand(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		// Minus their mean, the frames are (-1, -2) and (1, 2). W and b make y₁ = (-1, -2) + (1, 0) and y₂ = (2, 4).
		x, w, b := s.Floats([]float32{0, 0, 2, 4}, 1, 2, 2), s.Floats([]float32{1, 0, 0, 2}, 2, 2), s.Floats([]float32{1, 0, 0, 0}, 2, 2)
		testkit.Near(t, iagg.Unit(s, x, w, b, 2).Floats(s), []float32{0, 0, 0, 4, 4, 8, 8, 16}, 0)
		testkit.Near(t, iagg.Unit(s, x, w, b, 1).Floats(s), []float32{2, 4, 4, 10}, 0)
	})
}

func TestGradientIsEquation5(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		y, upstream := s.Normal(1, 6, d), s.Normal(2, d, d)
		y.SetTrainable(s, true)
		iagg.PoolOuterProducts(s, y, 2).Mul(s, upstream).Sum(s).Backward(s)
		want := y.Reshape(s, 2, 3, d).MatMul(s, upstream.Add(s, upstream.T(s))).Over(s, 3)
		testkit.Near(t, y.Grad(s).Floats(s), want.Floats(s), 1e-5)
	})
}

func TestCovarianceIsASpecialCase(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		const n, ridge = 4, 0.01 // fewer frames than features
		x := s.Normal(n, d)
		var covariance mat.SymDense
		stat.CovarianceMatrix(&covariance, dense(s, x, n, d), nil)
		covariance.ScaleSym(float64(n-1)/n, &covariance)
		want := fromDense(s, &covariance)
		testkit.Near(t, iagg.Unit(s, x.Unsqueeze(s, 0), s.Floats(nn.Identity(n, n), n, n), s.Zeros(d, n), 1).Floats(s), want.Floats(s), 1e-5)

		var exponential mat.Dense
		exponential.Exp(dense(s, iagg.LogCovariance(s, x, ridge), d, d))
		testkit.Near(t, fromDense(s, &exponential).Floats(s), want.Add(s, s.Floats(nn.Identity(d, d), d, d).Times(s, ridge)).Floats(s), 1e-4)
	})
}

func TestGrassmannIsASpecialCase(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		const n, q = 9, 2
		x := s.Normal(n, d)
		var svd mat.SVD
		var u, w mat.Dense
		svd.Factorize(dense(s, x, n, d).T(), mat.SVDThin)
		svd.UTo(&u)
		basis := u.Slice(0, d, 0, q)
		svd.SolveTo(&w, basis, d) // Eq. 14: W = X†Y
		weights, y := fromDense(s, &w), fromDense(s, basis)
		b := x.Mean(s, 0).T(s).MatMul(s, weights.Sum(s, 0))
		projection := y.MatMul(s, y.T(s))
		testkit.Near(t, iagg.Unit(s, x.Unsqueeze(s, 0), weights, b, 1).Times(s, q).Floats(s), projection.Floats(s), 1e-5)
		testkit.Near(t, iagg.GrassmannPoint(s, x, q).Floats(s), projection.Over(s, math.Sqrt2).Floats(s), 1e-5)

		// The projection distance between two lines is the sine of their angle.
		line := func(angle float64) tensor.Tensor {
			return iagg.GrassmannPoint(s, s.Floats([]float32{float32(math.Cos(angle)), float32(math.Sin(angle))}, 1, 2), q)
		}
		testkit.Near(t, []float64{line(0.2).Sub(s, line(0.9)).Norm(s, 0).Float(s)}, []float64{math.Sin(0.7)}, 1e-6)
	})
}

func TestAdaptiveStartsAsMeanPooling(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
		frames := s.Normal(5, d)
		adaptive := iagg.NewAdaptive(b, config.Aggregator{Groups: 2, Hidden: 8}, d)
		testkit.Near(t, vectorOf(s, adaptive, frames), frames.Unit(s).Mean(s, 0).Unit(s).Floats(s), 1e-6)
	})
}

func TestAdaptiveKeepsAPhoto(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, weights *nn.Weights) {
		a, frame := build(s, b, weights, "adaptive", 3), s.Normal(1, d)
		for _, copies := range []int{1, 2, 50} {
			testkit.Near(t, vectorOf(s, a, frame.Expand(s, copies, -1)), frame.Unit(s).Floats(s), 1e-5)
		}
	})
}

func TestOrderMattersOnlyWithGroups(t *testing.T) {
	for groups, wantSame := range map[int]bool{1: true, 2: false} {
		tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, weights *nn.Weights) {
			a, frames := build(s, b, weights, "adaptive", groups), s.Normal(8, d)
			same := slices.EqualFunc(vectorOf(s, a, frames), vectorOf(s, a, frames.Flip(s, 0)), func(x, y float32) bool { return math.Abs(float64(x-y)) < 1e-5 })
			if same != wantSame {
				t.Errorf("with %d groups, reversing gives the same vector: %v", groups, same)
			}
		})
	}
}

func TestPaddingAndPartsChangeNothing(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		name, groups := rapid.SampledFrom([]string{"mean", "paper", "adaptive"}).Draw(t, "name"), rapid.IntRange(1, 2).Draw(t, "groups")
		length, other := rapid.IntRange(2, 21).Draw(t, "length"), rapid.IntRange(1, 30).Draw(t, "other")
		tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, weights *nn.Weights) {
			a, frames := build(s, b, weights, name, groups), s.Normal(length, d)
			want := vectorOf(s, a, frames)
			batched := iagg.Forward(s, a, iagg.Pad(s, tensor.Concat(s, 0, s.Normal(other, d), frames), []int{other, length}))
			testkit.Near(t, batched.Select(s, 0, 1).Unit(s).Floats(s), want, 1e-4)

			summary := s.Zeros(1)
			for start := 0; start < length; start += 8 {
				summary = summary.Add(s, a.Summarise(s, iagg.Part(s, frames.Slice(s, 0, start, start+8), start, length)))
			}
			testkit.Near(t, a.Finish(s, summary).Unit(s).Floats(s), want, 1e-4)
		})
	})
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for _, name := range []string{"mean", "paper", "adaptive"} {
		tensortest.Run(t, tensor.Mode{Gradients: true}, func(s *tensor.Scope, b nn.Builder, weights *nn.Weights) {
			a := build(s, b, weights, name, 2)
			probe := s.Normal(2, a.Traits().Size)
			tensortest.CheckGradient(t, s, s.Normal(8, d), 2e-3, 0.02, func(x tensor.Tensor) tensor.Tensor {
				return iagg.Forward(s, a, iagg.Pad(s, x, []int{3, 5})).Mul(s, probe).Sum(s)
			})
		})
	}
}

func TestFrameUnitHasDeepIDsShape(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, weights *nn.Weights) {
		out := iagg.NewFrameUnit(b, backbone.Shape{Width: 48, Height: 48, Features: 32}).Forward(s, s.Normal(2, 3, 48, 48))
		if fc := weights.Parameters("fc5")[0].Tensor.Shape(); !slices.Equal(fc, []int{160, 1680}) || !slices.Equal(out.Shape(), []int{2, 32}) {
			t.Errorf("layer 5 is %v, and the output %v", fc, out.Shape())
		}
	})
}
