// Package modeltest holds what the tests of models, imports and exports share.
package modeltest

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/export"
	"github.com/gridface/gridface/model/internal/samplefaces"
	"github.com/gridface/gridface/model/internal/weightfile"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// CPU computes in float32.
var CPU = model.Runtime{Device: tensor.CPU}

// Random has a warp that is not the identity, and an aggregator that is not the mean.
func Random(t *testing.T, set ...string) *model.Model {
	t.Helper()
	settings := testkit.Must(config.Load(config.Sources{Set: set}))
	m := testkit.Must(model.New(model.Card{Architecture: settings.Architecture}, nil, CPU, 1))
	t.Cleanup(m.Close)
	testkit.OK(t, m.Run(tensor.Training, func(s *tensor.Scope) {
		tensortest.Disturb(s, &m.Weights, 0.02)
		tensortest.Disturb(s, &nn.Weights{Stored: m.Weights.Parameters(model.Rectifier + ".shared")}, 0.3)
		m.Features(s, s.Images(samplefaces.Draw(m.Input, 9, 4), m.Input.Height, m.Input.Width))
	}))
	return m
}

// Vectors embeds faces in sets of one length, and returns the vectors one after another.
func Vectors(m *model.Model, faces []byte, setLength int) (all []float32) {
	frames := testkit.Must(m.FrameFeatures(faces, false))
	for _, set := range testkit.Must(m.Pool(slices.Collect(slices.Chunk(frames, setLength)))) {
		all = append(all, testkit.Must(set.Vector, set.Err)...)
	}
	return all
}

// WriteArrays saves a safetensors file.
func WriteArrays(path string, arrays map[string]tensor.Array, metadata map[string]string) error {
	return atomicfile.Write(path, func(w io.Writer) error { return weightfile.Encode(w, arrays, metadata) })
}

// Planar turns crops into a float32 array [N, 3, H, W].
func Planar(t *testing.T, faces []byte, size config.Input) (a tensor.Array) {
	testkit.OK(t, CPU.Run(tensor.Inference, func(s *tensor.Scope) { a = s.Images(faces, size.Height, size.Width).Array(s) }))
	return a
}

// CheckExports runs both exports in their real runtimes, on inputs of the given leading shapes.
func CheckExports(t *testing.T, m *model.Model, shapes ...[]int) {
	folder := t.TempDir()
	saved := map[string]tensor.Array{}
	for i, shape := range shapes {
		faces := samplefaces.Draw(m.Input, 7, tensor.Elements(shape))
		x := Planar(t, faces, m.Input)
		x.Shape = slices.Concat(shape, x.Shape[1:])
		saved[fmt.Sprint("x.", i)] = x
		saved[fmt.Sprint("y.", i)] = tensor.FloatArray(Vectors(m, faces, tensor.Elements(shape[1:])), shape[0], m.Size())
	}
	cases := filepath.Join(folder, "cases.safetensors")
	testkit.OK(t, WriteArrays(cases, saved, nil))
	for name, format := range map[string]export.Format{"m.pt": export.TorchScript, "m.onnx": export.ONNX} {
		exported := testkit.Must(export.Model(m, export.Options{Format: format, Sets: len(shapes[0]) == 2}))
		path := testkit.Write(t, filepath.Join(folder, name), string(exported.Bytes))
		t.Run(name, func(t *testing.T) { t.Log(testkit.Peer(t, "exports.py", path, cases)) })
	}
}
