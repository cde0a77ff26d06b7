package tensor

import (
	"github.com/gridface/gridface/tensor/internal/fused"
	"github.com/gridface/gridface/tensor/internal/gpu"
	"github.com/gridface/gridface/tensor/internal/shim"
)

// WeightsVersion names the weights and the precision that something was prepared for.
type WeightsVersion struct {
	generation uint64
	mode       Mode
}

// WeightsVersion changes with the mode, and whenever any weight or statistic may have.
func (s *Scope) WeightsVersion() WeightsVersion { return WeightsVersion{generation.Load(), s.mode} }

// fixedArithmetic is false where oneDNN cannot serve: on GPUs, and in bf16 on CPUs without instructions for it.
func (s *Scope) fixedArithmetic() (fused.Arithmetic, bool) {
	switch {
	case s.mode.Mixed:
		return fused.BFloat16, s.fusesOnCPU() && CPU.GainsFromBF16()
	case s.mode.Int8:
		return fused.Int8, s.fusesOnCPU()
	}
	return fused.Float32, s.fusesOnCPU()
}

// FrozenConv is a convolution and its activation whose weights no longer change, prepared for a device and precision.
type FrozenConv struct {
	fused        *fused.FrozenConv // or else the rest
	weight, bias Tensor
	geometry     Conv
	activation   Activation
}

// NewFrozenConv prepares a convolution. It outlives the scope, until Close.
func NewFrozenConv(s *Scope, weight, bias Tensor, c Conv, a Activation) *FrozenConv {
	s.enter()
	weight, c = widenGroups(s, weight, c)
	if a.Slopes.Defined() {
		a.Slopes = a.Slopes.Reshape(s, -1)
	}
	if arithmetic, ok := s.fixedArithmetic(); ok {
		conv, err := fused.NewFrozenConv(weight.pointer(), bias.pointer(), shim.Handle(a.Slopes.optional()), a.ReLU, c, arithmetic)
		must(err)
		return &FrozenConv{fused: conv}
	}
	if s.mode.Mixed && s.mode.Half {
		weight = weight.To(s, Float16)
	} else if s.mode.Mixed {
		weight = weight.To(s, BFloat16)
	}
	if a.Slopes.Defined() {
		a.Slopes = a.Slopes.Keep(s)
	}
	return &FrozenConv{nil, weight.Keep(s), bias.Keep(s), c, a}
}

// Forward may be called by any number of goroutines at once.
func (f *FrozenConv) Forward(s *Scope, x Tensor) Tensor {
	if f.fused != nil {
		return s.shimOp(func() (shim.Handle, error) { return f.fused.Apply(x.pointer()) })
	}
	return s.Nested(func(s *Scope) Tensor {
		if s.device == CPU || !s.Fuses() || f.weight.Size(0)%gpu.LaneWidth != 0 {
			return f.activation.apply(s, x.Conv2d(s, f.weight, f.bias, f.geometry))
		}
		// cuDNN would take one pass for the bias, and another for the activation.
		return s.normaliseFused(fused.Branch{
			X: x.Conv2d(s, f.weight, Tensor{}, f.geometry).pointer(), Bias: f.bias.pointer(),
			Slopes: shim.Handle(f.activation.Slopes.optional()), ReLU: f.activation.ReLU,
		})
	})
}

// Close frees the weights. It accepts nil.
func (f *FrozenConv) Close() {
	if f == nil {
		return
	}
	if f.fused != nil {
		f.fused.Free()
	} else {
		unfixed.Add(1)
	}
	f.weight.Close()
	f.bias.Close()
	f.activation.Slopes.Close()
	*f = FrozenConv{}
}

// forInference is a frozen copy of the module with fixed convolutions, or the module itself if it cannot have them.
func (m *Script) forInference(s *Scope) shim.Script {
	arithmetic, ok := s.fixedArithmetic()
	if !ok || !s.IsFrozen() {
		return m.open(s)
	}
	if version := s.WeightsVersion(); m.fixedFor == nil || *m.fixedFor != version {
		m.fixed.Close()
		s.In(Inference, func(s *Scope) {
			// A module that changes its own attributes cannot be frozen.
			module, convolutions, err := fused.FixScript(m.open(s), arithmetic)
			if m.fixed = nil; err == nil {
				m.fixed = &Script{module: &module}
			}
			if arithmetic == fused.Int8 && (err != nil || convolutions == 0) {
				Fail("this TorchScript module has no convolutions that can run in int8: set precision=auto")
			}
		})
		m.fixedFor = &version
	}
	if m.fixed == nil {
		return m.open(s)
	}
	return m.fixed.open(s)
}
