package convert

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/internal/modeltest"
	"github.com/gridface/gridface/model/internal/samplefaces"
	"github.com/gridface/gridface/model/internal/weightfile"
	"github.com/gridface/gridface/tensor"
)

var someFaces = samplefaces.Draw(size112, 0, 3)

// onnxModels has the peer write models, with ONNX Runtime's embeddings of someFaces.
func onnxModels(t *testing.T, names ...string) (folder string) {
	folder = t.TempDir()
	testkit.OK(t, modeltest.WriteArrays(filepath.Join(folder, "faces.safetensors"), stateDict{"faces": modeltest.Planar(t, someFaces, size112)}, nil))
	testkit.Peer(t, "onnx_models.py", append([]string{folder}, names...)...)
	return folder
}

// checkONNX imports a model, compares it with ONNX Runtime, and returns it as it opens from a file.
func checkONNX(t *testing.T, folder, name string, tolerance float64) *model.Model {
	converted := filepath.Join(t.TempDir(), "m")
	testkit.OK(t, testkit.Must(Import(filepath.Join(folder, name+".onnx"), Preprocessing{})).Write(converted))
	m := testkit.Must(model.Open(converted, model.Runtime{Device: tensortest.Device}))
	t.Cleanup(m.Close)
	want, _, err := weightfile.Decode(testkit.Must(os.ReadFile(filepath.Join(folder, name+".safetensors"))))
	testkit.OK(t, err)
	testkit.OK(t, m.Run(tensor.Inference, func(s *tensor.Scope) {
		testkit.Near(t, modeltest.Vectors(m, someFaces, 1), s.FromArray(want["embeddings"]).Floats(s), tolerance)
	}))
	return m
}

// checkLearns wants a gradient for every parameter, in both precisions.
func checkLearns(t *testing.T, m *model.Model) {
	for _, mixed := range []bool{false, true} {
		testkit.OK(t, tensor.Run(m.Device, tensor.Mode{Gradients: true, Mixed: mixed}, func(s *tensor.Scope) {
			parameters := m.Weights.Parameters(model.Backbone)
			for _, p := range parameters {
				p.Tensor.SetTrainable(s, true)
			}
			m.Features(s, s.Images(someFaces, 112, 112)).Cos(s).Sum(s).Backward(s)
			for _, p := range parameters {
				p.Tensor.SetTrainable(s, false)
				if gradient := tensor.TakeGradients(s, []tensor.Tensor{p.Tensor})[0]; !gradient.Defined() || !(gradient.Abs(s).Sum(s).Float(s) >= 0) {
					t.Errorf("%s has no finite gradient", p.Name)
				}
			}
		}))
	}
}

func TestONNXModelsGiveONNXRuntimesEmbeddings(t *testing.T) {
	names := []string{"mxnet", "keras", "tokens", "resized", "fours", "keras-half", "tokens-external"}
	if os.Getenv("CI") != "" { // PyTorch's exporter takes long
		names = append(names, "iresnet50", "edgeface", "vit")
	}
	folder := onnxModels(t, append(names, "unknown")...)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			if strings.HasSuffix(name, "-half") {
				checkONNX(t, folder, name, 5e-3) // ONNX Runtime also rounds the activations
				return
			}
			m := checkONNX(t, folder, name, 1e-4)
			if name == "iresnet50" || name == "fours" || name == "tokens-external" {
				return
			}
			checkLearns(t, m)
			if m.Device == tensor.CPU {
				modeltest.CheckExports(t, m, []int{1}, []int{4})
			}
		})
	}

	refused := func(name string, phrases ...string) {
		t.Helper()
		path := filepath.Join(folder, name+".onnx")
		_, err := Import(path, Preprocessing{})
		testkit.Fails(t, err, append(phrases, path)...)
	}
	refused("unknown", "not supported: Celu, LRN")
	testkit.OK(t, os.Truncate(filepath.Join(folder, "keras.onnx"), 3000))
	refused("keras", "truncated")
	testkit.OK(t, os.Truncate(filepath.Join(folder, "tokens-external.data"), 100))
	refused("tokens-external", "tokens-external.data is truncated")
	testkit.OK(t, os.Remove(filepath.Join(folder, "tokens-external.data")))
	refused("tokens-external", "must lie beside it", "tokens-external.data")
}

func TestPublicONNXModel(t *testing.T) {
	folder := onnxModels(t, testkit.Data(t, "models/mobilefacenet-ms1m.onnx"))
	checkLearns(t, checkONNX(t, folder, "mobilefacenet-ms1m", 1e-4))
}
