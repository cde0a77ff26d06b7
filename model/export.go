package model

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/model/onnx"
	"github.com/gridface/gridface/tensor"
)

// MetadataName is the extra file of a TorchScript export, and the metadata key of an ONNX one.
const MetadataName = "gridface.json"

// Tolerance is how far an export's vectors may be from the model's.
const Tolerance = 1e-4

// Metadata tells the user of an export what it takes and gives.
type Metadata struct {
	Input     config.Input `json:"input"`
	Layout    string       `json:"layout"` // NCHW, or NTCHW for N sets of T frames
	Pixels    string       `json:"pixels"`
	MinFrames int          `json:"min_frames"`
	Size      int          `json:"embedding_size"`
	Template  [][2]float64 `json:"template"`
	Threshold *Threshold   `json:"threshold"`
}

// Format is a kind of export.
type Format int

// The formats.
const (
	TorchScript Format = iota
	ONNX
)

// Exported is a finished export.
type Exported struct {
	Bytes      []byte
	Metadata   Metadata
	Difference float64 // the largest between the reloaded trace and the model
}

// Export traces a model that is on the CPU in float32, and checks the trace on other inputs.
// With sets, the export takes sets of any one length.
func (m *Model) Export(format Format, sets bool) (*Exported, error) {
	traits := m.Aggregator.Traits()
	if !sets && traits.MinFrames > 1 {
		return nil, errors.New("the paper's aggregator cannot take single photos, so the export must take sets")
	}
	out := &Exported{Metadata: Metadata{
		Input: m.Input, Layout: "NCHW", Pixels: "RGB, float32, 0-255", MinFrames: traits.MinFrames, Size: traits.Size,
		Template: data.Template(m.Input).Pairs(), Threshold: m.Threshold,
	}}
	forward, inputAxes, lengths := m.embedPhotos, []any{"batch", 3, m.Input.Height, m.Input.Width}, []int{1, 1, 1}
	if sets {
		out.Metadata.Layout, forward, inputAxes = "NTCHW", m.embedSets, slices.Insert(inputAxes, 1, any("frames"))
		lengths = []int{traits.MinFrames + 2, traits.MinFrames, traits.Window + traits.MinFrames}
	}
	metadata, err := json.Marshal(out.Metadata)
	if err != nil {
		return nil, err
	}
	input := func(s *tensor.Scope, faces []byte, count int) tensor.Tensor {
		images := s.Images(faces, m.Input.Height, m.Input.Width)
		if sets {
			images = images.Reshape(s, count, -1, 3, m.Input.Height, m.Input.Width)
		}
		return images.RowMajor(s) // as callers will pass it
	}
	return out, m.Run(tensor.Inference, func(s *tensor.Scope) {
		example := input(s, sampleFaces(m.Input, 0, 2*lengths[0]), 2)
		traced := tensor.Trace(s, example, m.tracedTensors(), m.Weights.Scripts, forward)
		defer traced.Close()
		out.Bytes = traced.Archive(s, MetadataName, string(metadata))
		reloaded := tensor.LoadScript(s, out.Bytes)
		defer reloaded.Close()

		for trial, count := range []int{3, 1} {
			faces := sampleFaces(m.Input, trial+1, count*lengths[trial+1])
			vectors := s.Plainly(func(s *tensor.Scope) tensor.Tensor { return reloaded.Forward(s, input(s, faces, count)) }) // as PyTorch will run it
			out.Difference = max(out.Difference, m.differenceFrom(s, faces, lengths[trial+1], vectors))
		}
		if !(out.Difference <= Tolerance) {
			tensor.Fail("the traced model differs from the native one by %.2g, and the limit is %g", out.Difference, Tolerance)
		}
		if format == ONNX {
			signature := onnx.Signature{Input: inputAxes, Output: []any{"batch", traits.Size}, MetadataKey: MetadataName, Metadata: string(metadata)}
			if out.Bytes, err = onnx.Convert(reloaded.Graph(s, example), signature); err != nil {
				tensor.Fail("%w", err)
			}
		}
	})
}

func (m *Model) embedPhotos(s *tensor.Scope, faces tensor.Tensor) tensor.Tensor {
	return m.Features(s, faces.ChannelsLast(s)).Unit(s)
}

func (m *Model) embedSets(s *tensor.Scope, sets tensor.Tensor) tensor.Tensor {
	shape := sets.Select(s, 4, 0).Select(s, 3, 0).Slice(s, 2, 0, 1).Expand(s, -1, -1, m.Card.Backbone.Features)
	frames := m.Features(s, sets.Flatten(s, 0, 1).ChannelsLast(s)).ReshapeAs(s, shape)
	return iagg.Forward(s, m.Aggregator, iagg.Whole(s, frames)).Unit(s)
}

// tracedTensors leaves out the classifier, and those that an imported module brings itself.
func (m *Model) tracedTensors() []tensor.Named {
	return slices.DeleteFunc(slices.Concat(m.Weights.Stored, m.Weights.Constants), func(t tensor.Named) bool {
		module, _, _ := strings.Cut(t.Name, ".")
		return module == Classifier || m.Weights.Scripts[module] != nil
	})
}

// differenceFrom compares vectors with those of the path that `embed` takes.
func (m *Model) differenceFrom(s *tensor.Scope, faces []byte, length int, vectors tensor.Tensor) (largest float64) {
	frames, err := m.FrameFeatures(faces, false)
	var pooled []Pooled
	if err == nil {
		pooled, err = m.Pool(slices.Collect(slices.Chunk(frames, length)))
	}
	if err != nil {
		tensor.Fail("%w", err)
	}
	if shape := vectors.Shape(); !slices.Equal(shape, []int{len(pooled), m.Size()}) {
		tensor.Fail("the traced model gives shape %v for %d inputs", shape, len(pooled))
	}
	for i, row := range finiteRows(s, vectors) {
		if pooled[i].Err != nil {
			tensor.Fail("checking the export: %w", pooled[i].Err)
		}
		for j, value := range row {
			largest = max(largest, math.Abs(float64(value-pooled[i].Vector[j])))
		}
	}
	return largest
}

// sampleFaces draws crops to try a model on.
func sampleFaces(size config.Input, seed, count int) []byte {
	faces := make([]byte, count*size.Bytes())
	for i := range count {
		data.NewReadyFace(synthetic.Face(uint64(seed), i, 0), size, false).Render(data.View{}, faces[i*size.Bytes():][:size.Bytes()])
	}
	return faces
}
