package convert

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/export"
	"github.com/gridface/gridface/model/internal/modeltest"
	"github.com/gridface/gridface/model/internal/samplefaces"
	"github.com/gridface/gridface/model/internal/weightfile"
	"github.com/gridface/gridface/tensor"
)

var size112 = config.Input{Width: 112, Height: 112}

func TestImportsGivePyTorchsEmbeddings(t *testing.T) {
	names := map[string]string{
		"r18": "iresnet18", "mbf": "mobilefacenet", "mbf-old": "mobilefacenet", "mbf-adam": "mobilefacenet",
		"ada18": "ir18", "cvlface": "ir18", "script": "torchscript", "trace": "torchscript", "odd": "torchscript",
	}
	if os.Getenv("CI") != "" { // gigabytes of weights
		maps.Copy(names, map[string]string{"r34": "iresnet34", "r50": "iresnet50", "r100": "iresnet100", "ada50": "ir50"})
	}
	folder := t.TempDir()
	faces := samplefaces.Draw(size112, 0, 2)
	testkit.OK(t, modeltest.WriteArrays(filepath.Join(folder, "faces.safetensors"), stateDict{"faces": modeltest.Planar(t, faces, size112)}, nil))
	args := []string{folder}
	for layout := range names {
		args = append(args, layout)
	}
	slices.Sort(args[1:])
	testkit.Peer(t, "foreign.py", args...)

	for layout, name := range names {
		t.Run(layout, func(t *testing.T) {
			source := filepath.Join(folder, layout+".pt")
			converted := filepath.Join(t.TempDir(), "m")
			testkit.OK(t, testkit.Must(Import(source, Preprocessing{Input: &size112})).Write(converted))
			m := testkit.Must(model.Open(converted, modeltest.CPU))
			defer m.Close()
			if m.Card.Backbone.Name != name {
				t.Errorf("taken for %s", m.Card.Backbone.Name)
			}
			want, _, err := weightfile.Decode(testkit.Must(os.ReadFile(filepath.Join(folder, layout+".safetensors"))))
			testkit.OK(t, err)
			testkit.OK(t, modeltest.CPU.Run(tensor.Inference, func(s *tensor.Scope) {
				testkit.Near(t, modeltest.Vectors(m, faces, 1), s.FromArray(want["embeddings"]).Floats(s), 1e-4)
			}))
			switch layout {
			case "script", "trace":
				modeltest.CheckExports(t, m, []int{1}, []int{5})
			case "odd":
				_, err := export.Model(m, export.Options{Format: export.ONNX})
				testkit.Fails(t, err, "aten::erfc")
			case "mbf", "mbf-old":
				content := testkit.Must(os.ReadFile(source))
				_, err := Import(testkit.Write(t, converted, string(content[:len(content)/2])), Preprocessing{})
				testkit.Fails(t, err, converted, "truncated")
			}
		})
	}
}

func TestImportRefusesWhatItCannotVouchFor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "foreign")
	for content, phrase := range map[string]string{
		"hello, world": "not a PyTorch state dict",
		"\x80\x02\x8e\x00\x00\x00\x00\x00\x01\x00\x00.": "claims more than it holds",
		"\x80\x02cos\ngetcwd\n)R.":                      "not one of PyTorch's",
	} {
		_, err := Import(testkit.Write(t, path, content), Preprocessing{})
		testkit.Fails(t, err, path, phrase)
	}

	m := modeltest.Random(t, "backbone.name=mobilefacenet", "rectifier.grid=0")
	state := model.Below(model.Backbone+".", testkit.Must(m.Snapshot()).Arrays)
	state["attention.weight"] = tensor.FloatArray([]float32{1}, 1)
	testkit.OK(t, modeltest.WriteArrays(path, state, nil))
	_, err := Import(path, Preprocessing{Input: &m.Input})
	testkit.Fails(t, err, "further weight attention.weight")
}
