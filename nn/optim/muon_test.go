package optim

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

func dense(s *tensor.Scope, t tensor.Tensor) *mat.Dense {
	var values []float64
	for _, v := range t.Floats(s) {
		values = append(values, float64(v))
	}
	return mat.NewDense(t.Size(0), len(values)/t.Size(0), values)
}

// With the gradient U·S·Vᵀ, the step must be U·D·Vᵀ with D near a multiple of the identity.
func TestMuonStepsAlongTheNearestOrthogonalMatrix(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		out, scale := rapid.SampledFrom([]int{3, 8, 100}).Draw(t, "out"), rapid.Float64Range(1e-4, 1e3).Draw(t, "scale")
		tensortest.Run(t, tensor.Training, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
			gradient := s.Normal(out, 4, 3, 3).Times(s, scale).ChannelsLast(s)
			// Others of the same and of another shape go along, and must not disturb it.
			all := []tensor.Tensor{s.Normal(5, 7), s.Normal(out, 4, 3, 3), gradient.Clone(s)}
			velocities := []tensor.Tensor{all[0].ZerosLike(s), all[1].ZerosLike(s), all[2].ZerosLike(s)}
			direction := muon(s, all, velocities, 0.9, rankOf{0, 1})[2].Over(s, 0.2*math.Sqrt(float64(max(out, 36))))

			var svd mat.SVD
			var u, v, d mat.Dense
			svd.Factorize(dense(s, gradient), mat.SVDThin)
			svd.UTo(&u)
			svd.VTo(&v)
			d.Product(u.T(), dense(s, direction), &v)
			for i := range min(out, 36) {
				testkit.Near(t, []float64{d.At(i, i)}, []float64{0.95}, 0.3)
				d.Set(i, i, 0)
			}
			testkit.Near(t, []float64{mat.Norm(&d, 2)}, []float64{0}, 0.01)
			testkit.Near(t, velocities[2].Floats(s), gradient.Floats(s), 0)
		})
	})
}
