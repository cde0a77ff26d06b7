package gridface_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

func TestRectifierStartsAsTheIdentityUnderMixedPrecision(t *testing.T) {
	// Where a side is no power of two, the centres of pixels have no exact float32 coordinates.
	for size, tolerance := range map[config.Input]float64{{Width: 64, Height: 64}: 0, {Width: 128, Height: 128}: 0, {Width: 96, Height: 112}: 0.005} {
		for _, n := range []int{1, 2, 4, 8} {
			tensortest.Run(t, tensor.Inference.WithMixed(true), func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
				faces := s.Uniform(127, 1, 3, size.Height, size.Width).Plus(s, 128).Floor(s)
				h := gridface.NewRectifier(b, size, config.Rectifier{Grid: n, Network: []string{"paper", "light"}[n%2], Shared: n > 2, Centred: n%4 == 0, Gain: 1}).Forward(s, faces)
				testkit.Near(t, h.Warp(s, faces).Floats(s), faces.Floats(s), tolerance)
				testkit.Near(t, []float64{gridface.DeformationLoss(s, h.Corners(s)).Float(s), gridface.Coverage(s, h.Corners(s)).Float(s)}, []float64{0, 1}, 0)
			})
		}
	}
}

func TestOneCellMovesAlone(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
		residuals := make([]float32, 4*8)
		residuals[8+2] = -0.25 // the top right cell reads one pixel further left
		h := gridface.NewGrid(b, 2, 4, 2, false).Homographies(s, s.Floats(residuals, 1, 4, 8))
		testkit.Near(t, h.Warp(s, s.Floats([]float32{0, 1, 2, 3, 4, 5, 6, 7}, 1, 1, 2, 4)).Floats(s), []float32{0, 1, 1, 2, 4, 5, 6, 7}, 1e-6)
		// It parts from one cell at the top, three in the middle and one on the right; there are nine corners.
		testkit.Near(t, []float64{gridface.DeformationLoss(s, h.Corners(s)).Float(s)}, []float64{5 * 0.25 / 9}, 1e-6)
	})
}

func TestGradients(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
		grid := gridface.NewGrid(b, 2, 8, 6, true)
		// On a ramp bilinear sampling has no kinks, and zooming in keeps clear of the border.
		ramp := s.Zeros(1, 1, 6, 8).Plus(s, 1)
		image, probe := ramp.RunningSum(s, 2).Mul(s, ramp.RunningSum(s, 3)), s.Normal(1, 1, 6, 8)
		at := s.Uniform(0.03, 1, 4, 8).Add(s, s.Floats([]float32{-0.3, 0, 0, 0, -0.3, 0, 0, 0}, 8))
		tensortest.CheckGradient(t, s, at, 1e-3, 0.01, func(x tensor.Tensor) tensor.Tensor {
			return grid.Homographies(s, x).Warp(s, image).Mul(s, probe).Sum(s)
		})
		deformation := func(x tensor.Tensor) tensor.Tensor {
			return gridface.DeformationLoss(s, grid.Homographies(s, x).Corners(s))
		}
		tensortest.CheckGradient(t, s, at, 1e-4, 0.01, deformation)

		identity := s.Zeros(1, 4, 8)
		identity.SetTrainable(s, true)
		deformation(identity).Backward(s)
		testkit.Near(t, identity.Grad(s).Floats(s), make([]float32, 32), 0)
	})
}

func TestPriorHasTheGradientOfEquation7(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
		const sigma, values = 0.2, 3 * 32 * 32
		prior, y := gridface.NewPrior(b, config.Input{Width: 32, Height: 32}, sigma), s.Uniform(0.5, 1, 3, 32, 32).Plus(s, 0.5)
		y.SetTrainable(s, true)
		prior.Loss(s, y.Times(s, 255)).Times(s, values).Backward(s)
		testkit.Near(t, y.Grad(s).Floats(s), y.Sub(s, prior.Denoise(s, y)).Over(s, sigma*sigma).Floats(s), 1e-4)
	})
}

func TestUndoTargetsAreMetByTheInverseWarp(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
		// The view shows what lies 4 pixels to the right, so the warp must read 4 to the left.
		size, view := config.Input{Width: 32, Height: 64}, align.View{Misalignment: align.Similarity{Shift: 4}}
		grid, targets := gridface.NewGrid(b, 2, 32, 64, true), s.Floats(gridface.UndoTargets(nil, view, size, 2, 0), 1, 2, 3, 3)
		undo := func(shift float32) float64 {
			residuals := s.Floats(slices.Repeat([]float32{0, 0, shift, 0, 0, 0, 0, 0}, 4), 1, 4, 8)
			return gridface.UndoLoss(s, grid.Homographies(s, residuals).Corners(s), targets).Float(s)
		}
		testkit.Near(t, []float64{undo(-0.125), undo(0)}, []float64{0, 0.125 / 2}, 1e-6)
	})
}

func TestLocateInvertsTheWarp(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		h := rapid.SliceOfN(rapid.Float32Range(-0.2, 0.2), 8, 8).Draw(t, "residual")
		x, y, n := rapid.Float32Range(0, 1).Draw(t, "x"), rapid.Float32Range(0, 1).Draw(t, "y"), rapid.SampledFrom([]int{1, 2, 4}).Draw(t, "n")
		w := h[6]*x + h[7]*y + 1
		point := complex(float64(((1+h[0])*x+h[1]*y+h[2])/w), float64((h[3]*x+(1+h[4])*y+h[5])/w))
		tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
			corners := gridface.NewGrid(b, n, 8, 8, false).Homographies(s, s.Floats(slices.Repeat(h, n*n), 1, n*n, 8)).Corners(s)
			z := gridface.Locate(corners.Floats(s), n, point)
			testkit.Near(t, []float64{real(z), imag(z)}, []float64{float64(x), float64(y)}, 1e-4)
		})
	})
}

func TestSmoothCellsMeet(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, weights *nn.Weights) {
		size, faces := config.Input{Width: 32, Height: 32}, s.Uniform(255, 2, 3, 32, 32)
		var gaps []float64
		for _, modes := range []int{0, 4} {
			rectifier := gridface.NewRectifier(b.At(modes), size, config.Rectifier{Grid: 8, Network: "light", Modes: modes, Centred: true, Gain: 0.1})
			still := rectifier.Forward(s, faces).Corners(s)
			tensortest.Disturb(s, weights, 0.02)
			corners := rectifier.Forward(s, faces).Corners(s)
			gaps = append(gaps, gridface.DeformationLoss(s, corners).Float(s)/corners.Sub(s, still).Abs(s).Mean(s).Float(s))
		}
		if !(gaps[1] < gaps[0]/10) {
			t.Errorf("for the same movement, free and smooth cells part by %v", gaps)
		}
	})
}
