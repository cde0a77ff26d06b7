package loss

import (
	"cmp"
	"math"

	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

func init() {
	Table.Add("softmax", Kind{TakesStrangers: true, New: func(b nn.Builder, spec Spec) Loss {
		return Softmax{Classifier: nn.NewLinear(b, spec.Features, spec.Classes, true)}
	}})
	Table.Add("cosface", Kind{New: func(_ nn.Builder, spec Spec) Loss { return NewMargin(spec, CosFace(spec.MarginOr(0.4))) }})
	Table.Add("arcface", Kind{New: func(_ nn.Builder, spec Spec) Loss { return NewMargin(spec, ArcFace(spec.MarginOr(0.5))) }})
	Table.Add("adaface", Kind{New: func(b nn.Builder, spec Spec) Loss { return NewMargin(spec, NewAdaFace(b, spec.MarginOr(0.4))) }})
}

// Softmax is cross-entropy on a linear classifier.
type Softmax struct{ Classifier nn.Linear }

// Forward takes labels that count from 0.
func (l Softmax) Forward(s *tensor.Scope, features tensor.Tensor, labels []int) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		return l.Classifier.Forward(s, features.To(s, tensor.Float32)).CrossEntropy(s, s.Ints(labels))
	})
}

// Penalty lowers the cosines [N, 1] between features and their own class centres.
type Penalty func(s *tensor.Scope, cosines, features tensor.Tensor) tensor.Tensor

// Margin is cross-entropy on scaled cosines to class centres, with a penalty on the right class.
type Margin struct {
	Centres tensor.Tensor // [classes of the shard, D]
	Shard   *Shard
	Scale   float64
	Penalty Penalty
}

// NewMargin makes the centres, which the processes of a job divide among them.
func NewMargin(spec Spec, penalty Penalty) Margin {
	centres, shard := spec.NewCentres()
	return Margin{Centres: centres, Shard: shard, Scale: cmp.Or(spec.Settings.Scale, 64), Penalty: penalty}
}

// Forward takes labels that count from 0, and gives the shard's part of the loss.
func (l Margin) Forward(s *tensor.Scope, features tensor.Tensor, labels []int) tensor.Tensor {
	return s.WithoutAutocast(func(s *tensor.Scope) tensor.Tensor {
		features, centres := features.To(s, tensor.Float32), l.Centres
		chosen := l.Shard.choose(labels, centres.Size(0))
		columns, flags := l.Shard.locate(labels, chosen, centres.Size(0))
		if chosen != nil {
			centres = centres.Take(s, 0, s.Ints(chosen))
		}
		own, owned := s.Ints(columns).Unsqueeze(s, 1), s.Floats(flags, len(flags), 1)
		cosines := features.Unit(s).Linear(s, centres.Unit(s), tensor.Tensor{})
		plain := cosines.Gather(s, 1, own)
		penalised := l.Penalty(s, plain, features).Where(s, owned.Above(s, 0), plain)
		logits := cosines.Scatter(s, 1, own, penalised).Times(s, l.Scale)
		return l.Shard.logSumExp(s, logits).Sub(s, penalised.Mul(s, owned).Times(s, l.Scale)).Mean(s)
	})
}

// CosFace is cos θ − m (Wang et al. 2018).
func CosFace(margin float64) Penalty {
	return func(s *tensor.Scope, cosines, _ tensor.Tensor) tensor.Tensor { return cosines.Plus(s, -margin) }
}

// ArcFace is cos(θ + m) (Deng et al. 2019). Past θ + m = π, where that would rise again, it is cos θ − m·sin m.
func ArcFace(margin float64) Penalty {
	return func(s *tensor.Scope, cosines, _ tensor.Tensor) tensor.Tensor {
		return angles(s, cosines).Plus(s, margin).Cos(s).
			Where(s, cosines.Above(s, math.Cos(math.Pi-margin)), cosines.Plus(s, -margin*math.Sin(margin)))
	}
}

// NewAdaFace adapts the margin to each feature's length, which stands for image quality (Kim et al. 2022).
func NewAdaFace(b nn.Builder, margin float64) Penalty {
	const concentration, momentum, epsilon = 0.333, 0.01, 1e-3
	runningMean, runningDeviation := b.Buffer("batch_mean", nn.Filled(20), 1), b.Buffer("batch_std", nn.Filled(100), 1)
	follow := func(s *tensor.Scope, running, latest tensor.Tensor) {
		running.Assign(s, running.Times(s, 1-momentum).Add(s, latest.Times(s, momentum)))
	}
	return func(s *tensor.Scope, cosines, features tensor.Tensor) tensor.Tensor {
		lengths := features.Detach(s).Norm(s, 1).Clamp(s, 0.001, 100)
		mean := lengths.Mean(s)
		follow(s, runningMean, mean)
		follow(s, runningDeviation, lengths.Sub(s, mean).Square(s).Sum(s).Over(s, float64(max(lengths.Size(0)-1, 1))).Sqrt(s))
		quality := lengths.Sub(s, runningMean).Div(s, runningDeviation.Plus(s, epsilon)).Times(s, concentration).Clamp(s, -1, 1)
		angular := angles(s, cosines).Sub(s, quality.Times(s, margin)).Clamp(s, epsilon, math.Pi-epsilon)
		return angular.Cos(s).Sub(s, quality.Plus(s, 1).Times(s, margin))
	}
}

// angles stays clear of ±1, where the gradient of acos is infinite.
func angles(s *tensor.Scope, cosines tensor.Tensor) tensor.Tensor {
	return cosines.Clamp(s, -1+1e-6, 1-1e-6).Acos(s)
}
