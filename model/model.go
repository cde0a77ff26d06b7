// Package model assembles rectifier → backbone → aggregator, and saves and loads it.
package model

import (
	"cmp"
	"errors"
	"runtime"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/model/internal/onnxnet"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/backbone"
	"github.com/gridface/gridface/tensor"
)

// The modules of a model, which are also the first part of its weights' names.
const (
	Rectifier  = "rectifier"
	Backbone   = "backbone"
	Aggregator = "aggregator"
	Classifier = "classifier"
)

// Card describes a model. Model files store it, so its JSON is part of their format.
type Card struct {
	config.Architecture
	Threshold  *Threshold `json:"threshold,omitempty"`
	Compatible string     `json:"compatible_with,omitempty"` // the Identity of a model whose vectors can be compared with this one's
	ClassCount int        `json:"class_count,omitempty"`     // of the classifier, if the model keeps one
	Classes    []string   `json:"classes,omitempty"`         // their names, which are stored with the training people and may be missing
}

// Runtime is where and how a model computes.
type Runtime struct {
	Device tensor.Device
	Mixed  bool
	Half   bool // mixed precision is fp16, on a GPU
	Int8   bool // for the backbone, in inference
	Graphs bool // on a GPU
}

// NewRuntime resolves a device's name and the settings precision and threads.
func NewRuntime(device string, settings *config.Settings) (Runtime, error) {
	opened, err := tensor.OpenDevice(device)
	if err != nil {
		return Runtime{}, err
	}
	// Go's count respects a container's quota, and LibTorch's does not.
	if threads := cmp.Or(settings.Threads, min(tensor.Threads(), runtime.GOMAXPROCS(0))); threads != tensor.Threads() {
		if err := tensor.SetThreads(threads); err != nil {
			return Runtime{}, err
		}
	}
	tensor.PinUploads(settings.Pinned)
	tensor.UseGPUKernels(settings.Kernels)
	on := Runtime{
		Device: opened,
		Mixed:  settings.Precision == "bf16" || settings.Precision == "fp16" || settings.Precision == "auto" && opened.GainsFromBF16(),
		Half:   settings.Precision == "fp16",
		Int8:   settings.Precision == "int8",
		Graphs: settings.Graphs,
	}
	if on.Int8 && opened != tensor.CPU {
		return Runtime{}, errors.New("precision int8 is for CPUs: add --device cpu, or set precision=auto")
	}
	if on.Half && opened == tensor.CPU {
		return Runtime{}, errors.New("precision fp16 is for GPUs: set precision=auto")
	}
	return on, nil
}

// Run opens a scope on the runtime's device and in its precision.
func (r Runtime) Run(mode tensor.Mode, body func(*tensor.Scope)) error {
	mode.Half = r.Half
	return tensor.Run(r.Device, mode.WithMixed(r.Mixed), body)
}

func (r Runtime) String() string {
	switch {
	case r.Half:
		return r.Device.String() + " in fp16"
	case r.Mixed:
		return r.Device.String() + " in bf16"
	case r.Int8:
		return r.Device.String() + " in int8"
	}
	return r.Device.String() + " in fp32"
}

// Model is a network with its weights, until Close. One goroutine may use it at a time.
type Model struct {
	Card
	Runtime
	Weights     nn.Weights
	Rectifier   *gridface.Rectifier // nil for none
	Backbone    nn.Layer
	Aggregator  iagg.Aggregator
	Classifier  nn.Linear // only with a ClassCount
	TrainedOn   NameSet
	FileVersion int    // of the format that it was read from
	foreign     []byte // the archive or the graph of an imported backbone
	normalise   nn.Layer
	graphs      *tensor.Graphs // of inference
}

// New builds a model. Modules that base has start from its weights, and the others from seed. Base may be nil.
func New(card Card, base *File, runtime Runtime, seed uint64) (*Model, error) {
	if err := card.Check(); err != nil {
		return nil, err
	}
	card.ClassCount = max(card.ClassCount, len(card.Classes))
	m := &Model{Card: card, Runtime: runtime}
	if base != nil {
		m.FileVersion = base.Version
		m.foreign = base.Arrays[card.Backbone.Name].Bytes
		m.TrainedOn = base.TrainedOn
	}
	err := runtime.Run(tensor.Inference, func(s *tensor.Scope) {
		builder := func(module string) nn.Builder {
			if base != nil && base.has(module, card) {
				return m.Weights.Builder(s, base.Arrays).At(module)
			}
			s.Seed(seeded.Random(seed, module, 0).Uint64()) // a module starts the same whatever the others are
			return m.Weights.Builder(s, nil).At(module)
		}
		if card.Rectifier.Grid > 0 {
			m.Rectifier = gridface.NewRectifier(builder(Rectifier), card.Input, card.Rectifier)
		}
		m.normalise = newNormalisation(m.Weights.Builder(s, nil).At("pixels"), card.Backbone)
		m.Backbone = m.newBackbone(builder(Backbone))
		m.Aggregator = iagg.New(builder(Aggregator), card.Aggregator, card.Backbone.Features)
		if card.ClassCount > 0 {
			m.Classifier = nn.NewLinear(builder(Classifier), m.Size(), card.ClassCount, true)
		}
	})
	if err != nil {
		m.Close()
		return nil, err
	}
	m.graphs = m.NewGraphs()
	return m, nil
}

// NewGraphs is for a job that repeats with this model. It is nil for foreign code, which may do what no graph can hold.
func (m *Model) NewGraphs() *tensor.Graphs {
	if !m.Graphs || m.Card.Backbone.Name == config.TorchScript {
		return nil
	}
	return &tensor.Graphs{}
}

func (m *Model) newBackbone(b nn.Builder) nn.Layer {
	c := m.Card.Backbone
	switch {
	case m.foreign != nil && c.Name == config.TorchScript:
		return m.fitted(b.Script(m.foreign))
	case m.foreign != nil && c.Name == config.ONNX:
		return onnxnet.New(b, m.foreign)
	}
	return backbone.Table.Get(c.Name)(b, backbone.Shape{Width: m.Input.Width, Height: m.Input.Height, Features: c.Features, Dropout: c.Dropout})
}

// An imported module is built from its own code, so the table is asked for one only where there is none.
func init() {
	for _, name := range []string{config.TorchScript, config.ONNX} {
		backbone.Table.Add(name, func(nn.Builder, backbone.Shape) nn.Layer {
			tensor.Fail("the backbone %s comes only from `gridface import`; train it with `gridface finetune`", name)
			return nil
		})
	}
}

// newNormalisation gives a backbone its input from RGB in 0–255.
func newNormalisation(b nn.Builder, c config.Backbone) nn.Layer {
	var layers nn.Sequential
	if c.BGR {
		layers = append(layers, nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.Flip(s, 1) }))
	}
	if c.Mean.IsGrey() && c.Std.IsGrey() {
		return append(layers, nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
			return x.ChannelsLast(s).Plus(s, -c.Mean[0]).Over(s, c.Std[0])
		}))
	}
	byChannel := func(name string, levels config.Levels) tensor.Tensor {
		values := []float32{float32(levels[0]), float32(levels[1]), float32(levels[2])}
		if c.BGR {
			slices.Reverse(values)
		}
		return b.Constant(name, values, 3, 1, 1)
	}
	mean, std := byChannel("mean", c.Mean), byChannel("std", c.Std)
	return append(layers, nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
		return x.Sub(s, mean).Div(s, std).ChannelsLast(s)
	}))
}

// Close frees the weights.
func (m *Model) Close() {
	m.graphs.Close()
	m.Weights.Close()
}

// Size is the number of values in the model's vectors.
func (m *Model) Size() int { return m.Aggregator.Traits().Size }

// Rectify straightens faces [N, 3, H, W] in 0–255. Without a rectifier it returns them as they are.
func (m *Model) Rectify(s *tensor.Scope, faces tensor.Tensor) tensor.Tensor {
	if m.Rectifier == nil {
		return faces
	}
	return s.Nested(func(s *tensor.Scope) tensor.Tensor { return m.Rectifier.Forward(s, faces).Warp(s, faces) })
}

// ForwardBackbone maps rectified faces to float32 features [N, D].
func (m *Model) ForwardBackbone(s *tensor.Scope, rectified tensor.Tensor) tensor.Tensor {
	mode := s.Mode()
	mode.Int8 = m.Int8
	return s.With(mode, func(s *tensor.Scope) tensor.Tensor {
		return m.Backbone.Forward(s, m.normalise.Forward(s, rectified)).To(s, tensor.Float32)
	})
}

// Features maps faces [N, 3, H, W], RGB in 0–255, to features [N, D].
func (m *Model) Features(s *tensor.Scope, faces tensor.Tensor) tensor.Tensor {
	return s.Nested(func(s *tensor.Scope) tensor.Tensor { return m.ForwardBackbone(s, m.Rectify(s, faces)) })
}
