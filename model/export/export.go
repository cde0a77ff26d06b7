// Package export writes a model as TorchScript or ONNX. Both come from one trace of it.
package export

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/internal/samplefaces"
	"github.com/gridface/gridface/model/onnx"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// MetadataName is the extra file of a TorchScript export, and the metadata key of an ONNX one.
const MetadataName = "gridface.json"

// tolerance is how far an export's vectors may be from the model's.
const tolerance = 1e-4

// Metadata tells the user of an export what it takes and gives.
type Metadata struct {
	Input     config.Input     `json:"input"`
	Layout    string           `json:"layout"` // NCHW, or NTCHW for N sets of T frames
	Pixels    string           `json:"pixels"`
	MinFrames int              `json:"min_frames"`
	Size      int              `json:"embedding_size"`
	Template  [][2]float64     `json:"template"`
	Threshold *model.Threshold `json:"threshold"`
}

// Format is a kind of export.
type Format int

// The formats.
const (
	TorchScript Format = iota
	ONNX
)

// Options choose an export. The zero value is TorchScript for single faces of the model's own size.
type Options struct {
	Format Format
	Sets   bool         // it takes sets of any one length
	Crops  config.Input // it takes crops of this size, on that size's template, and cuts the model's own from them
}

// Result is a finished export.
type Result struct {
	Bytes      []byte
	Metadata   Metadata
	Difference float64 // the largest between the reloaded trace and the model
}

// Model traces a model that is on the CPU in float32, and checks the trace on other inputs.
func Model(m *model.Model, options Options) (*Result, error) {
	if !options.Sets && m.Aggregator.Traits().MinFrames > 1 {
		return nil, errors.New("the paper's aggregator cannot take single photos, so the export must take sets")
	}
	e := exporter{model: m, sets: options.Sets, size: cmp.Or(options.Crops, m.Input)}
	if e.size != m.Input && (e.sets || !align.IsStandardCrop(e.size)) {
		return nil, errors.New("an export of another size takes single faces of 112x112, 96x112, 128x128 or 224x224")
	}
	result := &Result{Metadata: e.metadata()}
	metadata, err := json.Marshal(result.Metadata)
	if err != nil {
		return nil, err
	}
	traceBatch, checkBatches := e.batches()
	err = m.Run(tensor.Inference, func(s *tensor.Scope) {
		var own nn.Weights
		defer own.Close()
		e.recrop = newRecrop(own.Builder(s, nil).At("recrop"), e.size, m.Input)
		example := e.input(s, traceBatch)
		traced := tensor.Trace(s, example, append(e.tracedTensors(), own.Constants...), m.Weights.Scripts, e.forward)
		defer traced.Close()
		result.Bytes = traced.Archive(s, MetadataName, string(metadata))

		reloaded := tensor.LoadScript(s, result.Bytes)
		defer reloaded.Close()
		for _, b := range checkBatches {
			result.Difference = max(result.Difference, e.difference(s, reloaded, b))
		}
		if !(result.Difference <= tolerance) {
			tensor.Fail("the traced model differs from the native one by %.2g, and the limit is %g", result.Difference, tolerance)
		}
		if options.Format == ONNX {
			result.Bytes = e.toONNX(reloaded.Graph(s, example), string(metadata))
		}
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

type exporter struct {
	model  *model.Model
	sets   bool
	size   config.Input // of the faces that it takes
	recrop nn.Layer
}

func (e exporter) metadata() Metadata {
	traits := e.model.Aggregator.Traits()
	metadata := Metadata{
		Input: e.size, Layout: "NCHW", Pixels: "RGB, float32, 0-255", MinFrames: traits.MinFrames, Size: traits.Size,
		Template: align.Template(e.size).Pairs(), Threshold: e.model.Threshold,
	}
	if e.sets {
		metadata.Layout = "NTCHW"
	}
	return metadata
}

// batch is count sets of so many frames. A photo is a set of one.
type batch struct {
	count, frames int
	faces         []byte
}

// batches differ in both sizes, so that a trace that has fixed either fails its check.
func (e exporter) batches() (trace batch, checks []batch) {
	draw := func(seed, count, frames int) batch {
		if !e.sets {
			frames = 1
		}
		return batch{count, frames, samplefaces.Draw(e.size, seed, count*frames)}
	}
	traits := e.model.Aggregator.Traits()
	return draw(0, 2, traits.MinFrames+2), []batch{draw(1, 3, traits.MinFrames), draw(2, 1, traits.Window+traits.MinFrames)}
}

// input is a batch as the export's callers will pass it.
func (e exporter) input(s *tensor.Scope, b batch) tensor.Tensor {
	size := e.size
	images := s.Images(b.faces, size.Height, size.Width)
	if e.sets {
		images = images.Reshape(s, b.count, b.frames, 3, size.Height, size.Width)
	}
	return images.RowMajor(s)
}

// forward is what the export computes.
func (e exporter) forward(s *tensor.Scope, input tensor.Tensor) tensor.Tensor {
	m := e.model
	if !e.sets {
		return m.Features(s, e.recrop.Forward(s, input).ChannelsLast(s)).Unit(s)
	}
	// [N, T, D] is taken from the input, so that the trace leaves N and T free.
	shape := input.Select(s, 4, 0).Select(s, 3, 0).Slice(s, 2, 0, 1).Expand(s, -1, -1, m.Card.Backbone.Features)
	frames := m.Features(s, input.Flatten(s, 0, 1).ChannelsLast(s)).ReshapeAs(s, shape)
	return iagg.Forward(s, m.Aggregator, iagg.Whole(s, frames)).Unit(s)
}

// tracedTensors leaves out the classifier, and those that an imported module brings itself.
func (e exporter) tracedTensors() []tensor.Named {
	weights := &e.model.Weights
	return slices.DeleteFunc(slices.Concat(weights.Stored, weights.Constants), func(t tensor.Named) bool {
		module, _, _ := strings.Cut(t.Name, ".")
		return module == model.Classifier || weights.Scripts[module] != nil
	})
}

// difference is the largest between a trace, run as PyTorch will run it, and the model.
func (e exporter) difference(s *tensor.Scope, trace *tensor.Script, b batch) (largest float64) {
	vectors := s.Plainly(func(s *tensor.Scope) tensor.Tensor { return trace.Forward(s, e.input(s, b)) })
	want, err := e.nativeVectors(s, b)
	if err != nil {
		tensor.Fail("%w", err)
	}
	if shape := vectors.Shape(); !slices.Equal(shape, []int{b.count, e.model.Size()}) {
		tensor.Fail("the traced model gives shape %v for %d inputs", shape, b.count)
	}
	for i, value := range vectors.Floats(s) {
		largest = max(largest, math.Abs(float64(value-want[i])))
	}
	return largest
}

// nativeVectors takes the path that `embed` takes, and returns the vectors one after another.
func (e exporter) nativeVectors(s *tensor.Scope, b batch) (vectors []float32, err error) {
	if e.size != e.model.Input { // that path would round the smaller crops to bytes
		return e.forward(s, e.input(s, b)).Floats(s), nil
	}
	features, err := e.model.FrameFeatures(b.faces, false)
	if err != nil {
		return nil, err
	}
	sets, err := e.model.Pool(slices.Collect(slices.Chunk(features, b.frames)))
	if err != nil {
		return nil, err
	}
	for _, set := range sets {
		if set.Err != nil {
			return nil, fmt.Errorf("checking the export: %w", set.Err)
		}
		vectors = append(vectors, set.Vector...)
	}
	return vectors, nil
}

func (e exporter) toONNX(graph tensor.Graph, metadata string) []byte {
	size := e.size
	inputAxes := []any{"batch", 3, size.Height, size.Width}
	if e.sets {
		inputAxes = []any{"batch", "frames", 3, size.Height, size.Width}
	}
	content, err := onnx.Convert(graph, onnx.Signature{
		Input: inputAxes, Output: []any{"batch", e.model.Size()}, MetadataKey: MetadataName, Metadata: metadata,
	})
	if err != nil {
		tensor.Fail("%w", err)
	}
	return content
}
