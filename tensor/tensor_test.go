package tensor_test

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

func TestMisuseIsAnErrorAndLeaksNothing(t *testing.T) {
	for phrase, misuse := range map[string]func(s *tensor.Scope){
		"cannot be multiplied": func(s *tensor.Scope) { s.Zeros(2, 3).MatMul(s, s.Zeros(2, 3)) },
		"out of range":         func(s *tensor.Scope) { s.Zeros(2).Take(s, 0, s.Ints([]int{7})) },
		"allocate":             func(s *tensor.Scope) { s.Zeros(1 << 55) },
		"absent tensor":        func(s *tensor.Scope) { s.Zeros(2).Add(s, tensor.Tensor{}) },
		"do not fill":          func(s *tensor.Scope) { s.Floats([]float32{1}, 2, 2) },
		"has no axis":          func(s *tensor.Scope) { s.Zeros(2).Size(1) },
		"does not require":     func(s *tensor.Scope) { s.Zeros(1).Backward(s) },
		"PytorchStreamReader":  func(s *tensor.Scope) { tensor.LoadScript(s, []byte("no archive at all")) },
		"after it was freed": func(s *tensor.Scope) {
			var escaped tensor.Tensor
			s.In(s.Mode(), func(s *tensor.Scope) { escaped = s.Zeros(1) })
			escaped.Abs(s)
		},
		"after its end": func(s *tensor.Scope) {
			var ended *tensor.Scope
			s.In(s.Mode(), func(s *tensor.Scope) { ended = s })
			ended.Zeros(1)
		},
		"inside a trace": func(s *tensor.Scope) {
			tensor.Trace(s, s.Zeros(1), nil, nil, func(*tensor.Scope, tensor.Tensor) tensor.Tensor {
				tensor.Fail("inside a trace")
				return tensor.Tensor{}
			})
		},
	} {
		before := tensor.Live()
		testkit.Fails(t, tensor.Run(tensor.CPU, tensor.Training, misuse), phrase)
		if tensor.Live() != before {
			t.Errorf("%s: %d tensors leaked", phrase, tensor.Live()-before)
		}
	}
}

func TestScopeRefusesAnotherGoroutine(t *testing.T) {
	testkit.OK(t, tensor.Run(tensor.CPU, tensor.Inference, func(outer *tensor.Scope) {
		result := make(chan error)
		go func() { result <- tensor.Run(tensor.CPU, tensor.Inference, func(*tensor.Scope) { outer.Zeros(1) }) }()
		testkit.Fails(t, <-result, "another goroutine")
	}))
}

func TestOtherPanicsPassThrough(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "bug" {
			t.Errorf("recovered %v", cause)
		}
	}()
	t.Error("Run returned", tensor.Run(tensor.CPU, tensor.Inference, func(*tensor.Scope) { panic("bug") }))
}

func TestModesNestAndAreRestored(t *testing.T) {
	tensortest.Run(t, tensor.Inference.WithMixed(true), func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		x := s.Normal(2, 2)
		product := func(s *tensor.Scope) tensor.Tensor { return x.MatMul(s, x) }
		got := []tensor.DType{product(s).DType(), s.WithoutAutocast(product).DType(), product(s).DType()}
		if want := []tensor.DType{tensor.BFloat16, tensor.Float32, tensor.BFloat16}; !slices.Equal(got, want) {
			t.Errorf("got types %v, want %v", got, want)
		}
	})
}

func TestSeedRepeats(t *testing.T) {
	tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		draw := func(seed uint64) []float32 {
			s.Seed(seed)
			return s.Normal(4).Floats(s)
		}
		if !slices.Equal(draw(5), draw(5)) || slices.Equal(draw(5), draw(6)) {
			t.Error("the draws do not follow the seed")
		}
	})
}

func TestImagesAreRowMajorWhateverTheirLayout(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		height, width := rapid.IntRange(1, 5).Draw(t, "height"), rapid.IntRange(1, 5).Draw(t, "width")
		pixels := rapid.SliceOfN(rapid.Byte(), 3*height*width, 3*height*width).Draw(t, "pixels")
		want := make([]float32, len(pixels))
		for i, level := range pixels {
			want[i%3*height*width+i/3] = float32(level)
		}
		tensortest.Run(t, tensor.Inference, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
			testkit.Near(t, s.Images(pixels, height, width).Floats(s), want, 0)
		})
	})
}

// A diverged rectifier asks for such points, and the run must live to report it.
func TestSamplingAtNonFinitePointsDoesNotCrash(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		for _, value := range []float64{math.NaN(), math.Inf(1), -1e30} {
			grid := s.Zeros(2, 16, 16, 2).Plus(s, value)
			grid.SetTrainable(s, true)
			s.Normal(2, 3, 16, 16).Sample(s, grid).Sum(s).Backward(s)
			if !grid.Grad(s).Defined() {
				t.Errorf("no gradient at %v", value)
			}
		}
	})
}

func TestOpenDevice(t *testing.T) {
	for name, phrase := range map[string]string{"tpu": "use auto, cpu", "cuda:-1": "0 or more", "cuda:999": "cuda:999"} {
		_, err := tensor.OpenDevice(name)
		testkit.Fails(t, err, phrase)
	}
	device := testkit.Must(tensor.OpenDevice("auto"))
	testkit.OK(t, tensor.Run(device, tensor.Inference, func(s *tensor.Scope) {
		testkit.Near(t, s.Floats([]float32{3, 4}, 2).Unit(s).Floats(s), []float32{0.6, 0.8}, 1e-6)
	}))
}
