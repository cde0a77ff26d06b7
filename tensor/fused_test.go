package tensor_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
	"github.com/gridface/gridface/tensor/internal/fused"
)

type draw func(name string, low, high int) int

type property func(t *rapid.T, s *tensor.Scope, b nn.Builder, draw draw)

func (p property) check(t *testing.T, device tensor.Device) {
	testkit.Property(t, func(t *rapid.T) {
		tensortest.RunOn(t, device, tensor.Training, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
			if !s.Fuses() {
				t.Fatalf("%v has no fused operators", device)
			}
			p(t, s, b, func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) })
		})
	})
}

// onEveryKernel checks a property on the tests' GPU, or else with each instruction set that this CPU has.
func onEveryKernel(t *testing.T, p property) {
	if tensortest.Device != tensor.CPU {
		p.check(t, tensortest.Device)
		return
	}
	defer fused.UseLanes(0)
	for _, lanes := range []int{4, 8, 16} {
		t.Run(fmt.Sprint(lanes, " lanes"), func(t *testing.T) {
			if !fused.UseLanes(lanes) {
				t.Skip("this CPU lacks the instructions")
			}
			p.check(t, tensor.CPU)
		})
	}
}

func alike(t rapid.TB, got, want []float32, share float64) {
	t.Helper()
	testkit.Near(t, got, want, share*float64(max(slices.Max(want), -slices.Min(want), 0.1)))
}

// agree compares the fused form of f with the plain one: its result, and for each input its gradient and what f left in it.
// The first `learning` inputs get a gradient.
func agree(t rapid.TB, s *tensor.Scope, share float64, learning int, inputs []tensor.Tensor, f func(*tensor.Scope, []tensor.Tensor) tensor.Tensor) {
	t.Helper()
	var results [2][][]float32
	for i, within := range []func(func(*tensor.Scope) tensor.Tensor) tensor.Tensor{s.Nested, s.Plainly} {
		copies := make([]tensor.Tensor, len(inputs))
		for j, input := range inputs {
			copies[j] = input.Times(s, 1)
			copies[j].SetTrainable(s, j < learning)
		}
		y := within(func(s *tensor.Scope) tensor.Tensor { return f(s, copies) })
		s.Seed(2)
		y.To(s, tensor.Float32).Mul(s, s.Normal(y.Shape()...)).Sum(s).Backward(s)
		results[i] = append(results[i], y.Floats(s))
		for j, input := range copies {
			if j < learning {
				input = input.Grad(s)
			}
			results[i] = append(results[i], input.Floats(s))
		}
	}
	for j := range results[0] {
		t.Log("result", j)
		alike(t, results[0][j], results[1][j], share)
	}
}

// laidOut makes images channels-last, some channels of a wider tensor, or row-major.
func laidOut(s *tensor.Scope, x tensor.Tensor, layout int) tensor.Tensor {
	switch layout {
	case 0:
		return x.ChannelsLast(s)
	case 1:
		return tensor.Concat(s, 1, x, x).ChannelsLast(s).Slice(s, 1, x.Size(1), 2*x.Size(1))
	}
	return x
}

func TestFusedNormalisation(t *testing.T) {
	onEveryKernel(t, func(t *rapid.T, s *tensor.Scope, _ nn.Builder, draw draw) {
		batch, height, width, layout := draw("batch", 3, 5), draw("height", 1, 9), draw("width", 2, 9), draw("layout", 0, 2)
		mode, activation := tensor.Mode{Gradients: true, Training: draw("training", 0, 1) == 1}, draw("activation", 0, 2)
		var learned, running []tensor.Tensor
		for range draw("branches", 1, 3) {
			channels := 4 * draw("channels", 1, 8)
			learned = append(learned, s.Normal(batch, channels, height, width).Plus(s, 5), s.Normal(channels), s.Normal(channels), s.Normal(channels))
			running = append(running, s.Normal(channels).Plus(s, 5), s.Normal(channels).Exp(s))
		}
		agree(t, s, 1e-4, len(learned), slices.Concat(learned, running), func(s *tensor.Scope, in []tensor.Tensor) tensor.Tensor {
			var branches []tensor.Branch
			unused := s.Zeros(1)
			for i := range len(running) / 2 {
				own, statistics := in[4*i:], in[len(learned)+2*i:]
				unused = unused.Add(s, own[3].Sum(s))
				branches = append(branches, tensor.Branch{
					X: laidOut(s, own[0], layout), Weight: own[1], Bias: own[2], Mean: statistics[0], Variance: statistics[1],
					Activation: []tensor.Activation{{}, {ReLU: true}, {Slopes: own[3]}}[activation],
				})
			}
			return s.With(mode, func(s *tensor.Scope) tensor.Tensor { return tensor.Normalise(s, branches...) }).Add(s, unused)
		})
	})
}

// Here a GPU's sums span many blocks, and its channels several tiles.
func TestFusedOperatorsOnLargeTensors(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		for _, shape := range [][]int{{6, 528, 15, 13}, {40, 8, 101, 90}, {300, 64, 1, 1}} {
			channels := shape[1]
			// Slopes of 1 are smooth at 0, where rounding may take either side.
			inputs := []tensor.Tensor{s.Normal(shape...).Plus(s, 30).ChannelsLast(s), s.Normal(channels), s.Normal(channels), s.Zeros(channels).Plus(s, 1), s.Zeros(channels), s.Zeros(channels)}
			agree(t, s, 2e-3, 4, inputs, func(s *tensor.Scope, in []tensor.Tensor) tensor.Tensor {
				norm := tensor.Norm{Weight: in[1], Bias: in[2], Mean: in[4], Variance: in[5]}
				return tensor.Normalise(s, tensor.Branch{X: in[0], Norm: norm, Slopes: in[3]})
			})
			agree(t, s, 1e-6, 1, inputs[:1], func(s *tensor.Scope, in []tensor.Tensor) tensor.Tensor {
				return in[0].MaxPool(s, tensor.Window{Size: 3, Stride: 2, Pad: 1})
			})
		}
	})
}

// The kernels compute in float32, so bf16 in and out must equal float32 between two roundings.
func TestFusedOperatorsInBF16(t *testing.T) {
	onEveryKernel(t, func(t *rapid.T, s *tensor.Scope, b nn.Builder, draw draw) {
		channels := 8 * draw("channels", 1, 4)
		x, norm := s.Normal(2, channels, draw("height", 2, 9), draw("width", 2, 9)).To(s, tensor.BFloat16), tensor.Norm(nn.NewBatchNorm(b, channels))
		slope := s.Floats([]float32{0.1}, 1)
		for _, f := range []nn.Func{
			func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.PReLU(s, slope) },
			nn.MaxPool(tensor.Window{Size: 3, Stride: 1, Pad: 1}),
			func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
				return tensor.Normalise(s, tensor.Branch{X: x, Norm: norm, Slopes: slope})
			},
		} {
			agree(t, s, 1.0/128, 1, []tensor.Tensor{x}, func(s *tensor.Scope, in []tensor.Tensor) tensor.Tensor {
				if s.Fuses() {
					return f(s, in[0])
				}
				return f(s, in[0].To(s, tensor.Float32)).To(s, tensor.BFloat16)
			})
		}
	})
}

func TestFusedPooling(t *testing.T) {
	onEveryKernel(t, func(t *rapid.T, s *tensor.Scope, _ nn.Builder, draw draw) {
		w := tensor.Window{Size: draw("size", 1, 3), Stride: draw("stride", 1, 3), Ceil: draw("ceil", 0, 1) == 1}
		w.Pad = draw("pad", 0, w.Size/2)
		layout := draw("layout", 0, 2)
		x := s.Normal(draw("batch", 1, 3), 4*draw("channels", 1, 8), draw("height", 3, 11), draw("width", 3, 11)).ReLU(s) // with ties
		agree(t, s, 1e-6, 1, []tensor.Tensor{x}, func(s *tensor.Scope, in []tensor.Tensor) tensor.Tensor {
			return laidOut(s, in[0], layout).MaxPool(s, w)
		})
	})
}

func TestWinograd(t *testing.T) {
	onEveryKernel(t, func(t *rapid.T, s *tensor.Scope, _ nn.Builder, draw draw) {
		in, layout := 16*draw("in", 1, 3), draw("layout", 0, 2)
		inputs := []tensor.Tensor{s.Normal(draw("batch", 1, 9), in, draw("height", 4, 21), draw("width", 4, 21)), s.Normal(16*draw("out", 1, 3), in, 3, 3)}
		agree(t, s, 5e-5, 2, inputs, func(s *tensor.Scope, in []tensor.Tensor) tensor.Tensor {
			return laidOut(s, in[0], layout).Conv2d(s, in[1], tensor.Tensor{}, tensor.Conv{Stride: 1, Pad: 1, Groups: 1})
		})
	})
}

func TestNarrowGroups(t *testing.T) {
	tensortest.Run(t, tensor.Training, func(s *tensor.Scope, _ nn.Builder, _ *nn.Weights) {
		for _, narrow := range []int{1, 2, 4, 8} {
			agree(t, s, 1e-5, 2, []tensor.Tensor{s.Normal(2, 32, 5, 7), s.Normal(32, narrow, 3, 3)}, func(s *tensor.Scope, in []tensor.Tensor) tensor.Tensor {
				return in[0].Conv2d(s, in[1], tensor.Tensor{}, tensor.Conv{Stride: 1, Pad: 1, Groups: 32 / narrow})
			})
		}
	})
}

func TestFusedWarp(t *testing.T) {
	onEveryKernel(t, func(t *rapid.T, s *tensor.Scope, b nn.Builder, draw draw) {
		n, batch := draw("cells", 1, 4), draw("batch", 1, 3)
		width, height := n*draw("cell width", 2, 7), n*draw("cell height", 2, 7)
		grid, images := gridface.NewGrid(b, n, width, height, draw("centred", 0, 1) == 1), s.Normal(batch, 3, height, width)
		residuals := s.Normal(batch, n*n, 8).Times(s, 0.1*float64(draw("size", 1, 8))) // past the border and the horizon
		agree(t, s, 1e-3, 1, []tensor.Tensor{residuals}, func(s *tensor.Scope, in []tensor.Tensor) tensor.Tensor {
			return grid.Homographies(s, in[0]).Warp(s, images)
		})
	})
}

func TestFixedConvolutions(t *testing.T) {
	onEveryKernel(t, func(t *rapid.T, s *tensor.Scope, _ nn.Builder, draw draw) {
		in, out, kernel := 16*draw("in", 1, 9), 2*draw("out", 1, 8)*draw("wide", 1, 8), 2*draw("radius", 0, 1)+1
		geometry := tensor.Conv{Stride: draw("stride", 1, 2), Pad: kernel / 2, Groups: 1}
		x, weight, bias := s.Normal(2, in, draw("height", 1, 9), draw("width", 1, 9)), s.Normal(out, in, kernel, kernel), s.Normal(out)
		activation := []tensor.Activation{{}, {ReLU: true}, {Slopes: s.Uniform(1, out)}}[draw("activation", 0, 2)]
		convolve := func(mode tensor.Mode, x tensor.Tensor) func(s *tensor.Scope) tensor.Tensor {
			return func(s *tensor.Scope) tensor.Tensor {
				return s.With(mode, func(s *tensor.Scope) tensor.Tensor {
					conv := tensor.NewFrozenConv(s, weight, bias, geometry, activation)
					defer conv.Close()
					return conv.Forward(s, x)
				})
			}
		}
		want, usual := s.Plainly(convolve(tensor.Inference, x)).Floats(s), math.Sqrt(float64(in*kernel*kernel))
		testkit.Near(t, convolve(tensor.Inference, x)(s).Floats(s), want, 2e-4*usual)
		bytes := convolve(tensor.Mode{Int8: true}, x)(s).Floats(s)
		testkit.Near(t, bytes, want, 0.1*usual)
		testkit.Near(t, convolve(tensor.Mode{Int8: true}, x.Slice(s, 0, 0, 1))(s).Floats(s), bytes[:len(bytes)/2], 2e-4*usual)
	})
}

func TestFusedOperatorsDoNotHideNaN(t *testing.T) {
	tensortest.Run(t, tensor.Mode{Int8: true}, func(s *tensor.Scope, b nn.Builder, _ *nn.Weights) {
		for at := range 4 {
			values := make([]float32, 128*4)
			values[at] = float32(math.NaN())
			x := s.Floats(values, 1, 128, 2, 2)
			for name, y := range map[string]tensor.Tensor{
				"pooling": x.MaxPool(s, tensor.Window{Size: 2, Stride: 2}),
				"ReLU":    tensor.Normalise(s, tensor.Branch{X: x, Norm: tensor.Norm(nn.NewBatchNorm(b, 128)), ReLU: true}),
				"int8":    nn.NewConvNormReLU(b, 128, 16, 1, 1).Forward(s, x),
				"warp": s.OnHost(func(s *tensor.Scope) tensor.Tensor {
					return s.Zeros(1, 3, 4, 4).WarpCells(s, s.Floats(values[:9], 1, 1, 9), 1, 0, 0.05)
				}),
			} {
				if !math.IsNaN(y.Sum(s).Float(s)) {
					t.Errorf("%s lost the NaN at %d", name, at)
				}
			}
		}
	})
}
