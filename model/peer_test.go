package model_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/internal/modeltest"
	"github.com/gridface/gridface/model/internal/samplefaces"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/backbone"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/tensor"
)

type tensors = map[string]tensor.Tensor

// agreesWithPyTorch has peer/gradients.py recompute a case in float64. The tolerance is on gradients' relative error.
func agreesWithPyTorch(t *testing.T, name string, tolerance float64, prepare func(*tensor.Scope, nn.Builder) (inputs tensors, run func() tensors)) {
	t.Run(name, func(t *testing.T) {
		saved := map[string]tensor.Array{}
		tensortest.Run(t, tensor.Training, func(s *tensor.Scope, b nn.Builder, weights *nn.Weights) {
			inputs, run := prepare(s, b)
			tensortest.Disturb(s, weights, 0.002)
			sources := tensors{}
			for _, w := range weights.Stored {
				sources["w."+w.Name] = w.Tensor
				w.Tensor.SetTrainable(s, !w.Buffer)
			}
			for name, x := range inputs {
				sources["x."+name] = x
			}
			for name, source := range sources {
				saved[name] = source.Array(s)
			}
			total := s.Zeros()
			total.SetTrainable(s, true)
			for name, y := range run() {
				saved["y."+name] = y.Array(s)
				total = total.Add(s, y.Sum(s))
			}
			total.Backward(s)
			for name, source := range sources {
				if gradient := source.Grad(s); gradient.Defined() {
					saved["g."+name] = gradient.Array(s)
				}
			}
		})
		path := filepath.Join(t.TempDir(), "case.safetensors")
		testkit.OK(t, modeltest.WriteArrays(path, saved, map[string]string{"case": name, "values": "1e-4", "gradients": fmt.Sprint(tolerance)}))
		t.Log(testkit.Peer(t, "gradients.py", path))
	})
}

func trainable(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
	x.SetTrainable(s, true)
	return x
}

var size64 = config.Input{Width: 64, Height: 64}

func TestWarpAgreesWithPyTorch(t *testing.T) {
	for n, centred := range map[int]int{1: 0, 4: 1, 8: 0} {
		agreesWithPyTorch(t, fmt.Sprint("warp ", n, centred), 1e-3, func(s *tensor.Scope, b nn.Builder) (tensors, func() tensors) {
			x := tensors{
				"faces": trainable(s, s.Images(samplefaces.Draw(size64, 0, 2), 64, 64).Over(s, 255)), "probe": s.Normal(2, 3, 64, 64),
				"residuals": trainable(s, s.Uniform(0.1, 2, n*n, 8)),
			}
			return x, func() tensors {
				h := gridface.NewGrid(b, n, 64, 64, centred == 1).Homographies(s, x["residuals"])
				return tensors{"rectified": h.Warp(s, x["faces"]).Mul(s, x["probe"]), "deformation": gridface.DeformationLoss(s, h.Corners(s))}
			}
		})
	}
}

func TestJointObjectiveAgreesWithPyTorch(t *testing.T) {
	for paper, name := range []string{"small", "googlenet"} {
		// In float32 a few ReLUs and maxima tip the other way, which moves a deep network's gradients.
		agreesWithPyTorch(t, fmt.Sprint("joint 8 ", paper), 0.02, func(s *tensor.Scope, b nn.Builder) (tensors, func() tensors) {
			c := []config.Rectifier{{Grid: 8, Network: "paper", Shared: true, Centred: true, Gain: 0.1}, {Grid: 8, Network: "paper", Gain: 1}}[paper]
			rectifier := gridface.NewRectifier(b.At(model.Rectifier), size64, c)
			prior := gridface.NewPrior(b.At("prior"), size64, 0.1)
			net := backbone.Table.Get(name)(b.At(model.Backbone), backbone.Shape{Width: 64, Height: 64, Features: 128})
			labels := []int{0, 0, 1, 1, 2, 2}
			x := tensors{"faces": s.Images(samplefaces.Draw(size64, 0, 6), 64, 64), "labels": s.Ints(labels), "probe": s.Normal(6, 128).Times(s, 0.01)}
			return x, func() tensors {
				h := rectifier.Forward(s, x["faces"])
				y := h.Warp(s, x["faces"])
				features := net.Forward(s, y.Over(s, 127.5).Plus(s, -1))
				return tensors{
					"features": features.Mul(s, x["probe"]), "recognition": loss.Triplet{Margin: 0.3}.Forward(s, features, labels),
					"deformation": gridface.DeformationLoss(s, h.Corners(s)), "prior": prior.Loss(s, y),
				}
			}
		})
	}
	agreesWithPyTorch(t, "denoise", 1e-4, func(s *tensor.Scope, b nn.Builder) (tensors, func() tensors) {
		prior := gridface.NewPrior(b.At("prior"), size64, 0.1)
		x := tensors{"images": s.Uniform(1, 2, 3, 64, 64), "probe": s.Normal(2, 3, 64, 64)}
		return x, func() tensors { return tensors{"denoised": prior.Denoise(s, x["images"]).Mul(s, x["probe"])} }
	})
}

func TestLossesAgreeWithPyTorch(t *testing.T) {
	var statistics nn.Weights
	agreesWithPyTorch(t, "losses", 1e-4, func(s *tensor.Scope, _ nn.Builder) (tensors, func() tensors) {
		labels := []int{0, 1, 2, 0, 1, 2, 3, 0}
		x := tensors{"features": trainable(s, s.Normal(8, 3).Times(s, 9)), "centres": trainable(s, s.Normal(4, 3)), "labels": s.Ints(labels)}
		return x, func() tensors {
			defer statistics.Close()
			margin := func(p loss.Penalty) loss.Loss {
				return loss.Margin{Shard: tensortest.OnlyShard, Centres: x["centres"], Scale: 32, Penalty: p}
			}
			results := tensors{}
			for name, l := range map[string]loss.Loss{
				"cosface": margin(loss.CosFace(0.4)), "arcface": margin(loss.ArcFace(0.4)), "adaface": margin(loss.NewAdaFace(statistics.Builder(s, nil), 0.4)),
				"softmax": loss.Softmax{Classifier: nn.Linear{Weight: x["centres"]}}, "triplet": loss.Triplet{Margin: 0.3}, "contrastive": loss.Contrastive{Scale: 16},
			} {
				results[name] = l.Forward(s, x["features"], labels)
			}
			return results
		}
	})
}

func TestOptimisersAgreeWithPyTorch(t *testing.T) {
	for adam := range 2 {
		agreesWithPyTorch(t, fmt.Sprint("optimise ", adam), 0, func(s *tensor.Scope, _ nn.Builder) (tensors, func() tensors) {
			start := s.Normal(3, 5, 3, 3)
			return tensors{"start": start}, func() tensors {
				w := trainable(s, start.ChannelsLast(s))
				weights := []tensor.Tensor{w}
				first := []tensor.Tensor{w.ZerosLike(s)}
				second := []tensor.Tensor{w.ZerosLike(s)}
				for step := range 5 {
					w.Cos(s).Sum(s).Backward(s)
					if update := (tensor.Update{Rate: 0.05, Decay: 0.1, Momentum: 0.9, Step: step + 1}); adam == 1 {
						tensor.AdamW(s, weights, first, second, update)
					} else {
						tensor.SGD(s, weights, first, update)
					}
				}
				return tensors{"end": w.Detach(s)}
			}
		})
	}
}
