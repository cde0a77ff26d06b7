package nn_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

func TestFoldedConvolutionFollowsThePlainOne(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		draw := func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) }
		in, out, kernel, stride := draw("in", 1, 20), draw("out", 1, 20), 2*draw("radius", 0, 2)+1, draw("stride", 1, 2)
		shape := []int{draw("batch", 2, 3), in, draw("height", 1, 9), draw("width", 1, 9)}
		tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, weights *nn.Weights) {
			layer, x := nn.NewConvNormReLU(b, in, out, kernel, stride), s.Normal(shape...).ChannelsLast(s)
			forward := func(s *tensor.Scope) tensor.Tensor { return layer.Forward(s, x) }
			for _, change := range []func(){
				func() { tensortest.Disturb(s, weights, 0.1) },
				func() { s.With(tensor.Training, forward) }, // moves the statistics
				func() { tensortest.Disturb(s, weights, 0.1) },
			} {
				change()
				testkit.Near(t, forward(s).Floats(s), s.With(tensor.Mode{Gradients: true}, forward).Floats(s), 1e-4)
			}
		})
	})
}

func TestInitialisationAndNamesArePyTorchs(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, b nn.Builder, weights *nn.Weights) {
		nn.NewConvNormReLU(b.At("stem"), 16, 64, 5, 1)
		var names []string
		for _, w := range weights.Stored {
			names = append(names, w.Name)
		}
		if want := []string{"stem.0.weight", "stem.1.weight", "stem.1.bias", "stem.1.running_mean", "stem.1.running_var"}; !slices.Equal(names, want) {
			t.Errorf("got %v", names)
		}
		w, bound := weights.Stored[0].Tensor, 1.0/20 // 1/√fan-in
		testkit.Near(t, []float64{float64(slices.Max(w.Floats(s))), math.Sqrt(w.Square(s).Mean(s).Float(s))}, []float64{bound, bound / math.Sqrt(3)}, 5e-4)
	})
}

func TestSavedShapeIsCheckedBeforeAllocation(t *testing.T) {
	var weights nn.Weights
	err := tensor.Run(tensortest.Device, tensor.Inference, func(s *tensor.Scope) {
		nn.NewLinear(weights.Builder(s, map[string]tensor.Array{"weight": tensor.FloatArray([]float32{1}, 1, 1)}), 1<<25, 1<<25, false)
	})
	testkit.Fails(t, err, "weight has shape [1 1]")
}
