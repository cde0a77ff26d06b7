package model

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/tensor"
)

func writeArrays(path string, arrays map[string]tensor.Array, metadata map[string]string) error {
	return atomicfile.Write(path, func(w io.Writer) error { return serialiseArrays(w, arrays, metadata) })
}

func planar(t *testing.T, faces []byte, size config.Input) (a tensor.Array) {
	testkit.OK(t, cpu.Run(tensor.Inference, func(s *tensor.Scope) { a = s.Images(faces, size.Height, size.Width).Array(s) }))
	return a
}

// checkExports runs both exports in their real runtimes, on inputs of the given leading shapes.
func checkExports(t *testing.T, m *Model, shapes ...[]int) {
	folder, saved := t.TempDir(), map[string]tensor.Array{}
	for i, shape := range shapes {
		faces := sampleFaces(m.Input, 7, tensor.Elements(shape))
		x := planar(t, faces, m.Input)
		x.Shape = slices.Concat(shape, x.Shape[1:])
		saved[fmt.Sprint("x.", i)] = x
		saved[fmt.Sprint("y.", i)] = tensor.FloatArray(vectorsOf(m, faces, tensor.Elements(shape[1:])), shape[0], m.Size())
	}
	cases := filepath.Join(folder, "cases.safetensors")
	testkit.OK(t, writeArrays(cases, saved, nil))
	for format, peer := range [][2]string{TorchScript: {"m.pt", testkit.Torch}, ONNX: {"m.onnx", testkit.ONNX}} {
		path := testkit.Write(t, filepath.Join(folder, peer[0]), string(testkit.Must(m.Export(Format(format), len(shapes[0]) == 2)).Bytes))
		t.Run(peer[0], func(t *testing.T) { t.Log(testkit.Peer(t, peer[1], "exports.py", path, cases)) })
	}
}

func TestExportsMatchInRealRuntimes(t *testing.T) {
	t.Run("small", func(t *testing.T) {
		m := randomModel(t)
		_, corners, err := m.Straighten(sampleFaces(m.Input, 0, 1))
		if testkit.OK(t, err); slices.Max(corners[0]) < 1.01 && slices.Min(corners[0]) > -0.01 {
			t.Fatal("the warp is too near the identity to test anything")
		}
		checkExports(t, m, []int{1}, []int{3}, []int{64})
	})
	for _, set := range []string{
		"backbone.name=googlenet rectifier.centred=false rectifier.grid=1 input.width=48 input.height=56",
		"backbone.name=ir18 backbone.bgr=true input.width=32 input.height=32",
	} {
		t.Run(set, func(t *testing.T) { checkExports(t, randomModel(t, strings.Fields(set)...), []int{1}, []int{3}) })
	}
	for _, name := range []string{"paper", "adaptive"} {
		t.Run(name, func(t *testing.T) {
			m := randomModel(t, "aggregator.name="+name, "aggregator.groups=2", "backbone.name=deepid", "input.width=48", "input.height=48")
			checkExports(t, m, []int{1, 2}, []int{3, 7}, []int{2, 16}, []int{1, 37})
		})
	}
}

var size112 = config.Input{Width: 112, Height: 112}

func TestImportsGivePyTorchsEmbeddings(t *testing.T) {
	names := map[string]string{
		"r18": "iresnet18", "mbf": "mobilefacenet", "mbf-old": "mobilefacenet", "mbf-adam": "mobilefacenet",
		"ada18": "ir18", "script": "torchscript", "trace": "torchscript", "odd": "torchscript",
	}
	if os.Getenv("CI") != "" { // gigabytes of weights
		names["r34"], names["r50"], names["r100"], names["ada50"] = "iresnet34", "iresnet50", "iresnet100", "ir50"
	}
	folder, faces := t.TempDir(), sampleFaces(size112, 0, 2)
	testkit.OK(t, writeArrays(filepath.Join(folder, "faces.safetensors"), stateArrays{"faces": planar(t, faces, size112)}, nil))
	args := []string{folder}
	for layout := range names {
		args = append(args, layout)
	}
	slices.Sort(args[1:])
	testkit.Peer(t, testkit.Torch, "foreign.py", args...)

	for layout, name := range names {
		t.Run(layout, func(t *testing.T) {
			source, converted := filepath.Join(folder, layout+".pt"), filepath.Join(t.TempDir(), "m")
			testkit.OK(t, testkit.Must(Import(source, Preprocessing{Input: &size112})).Write(converted))
			m := testkit.Must(Open(converted, cpu))
			defer m.Close()
			if m.Card.Backbone.Name != name {
				t.Errorf("taken for %s", m.Card.Backbone.Name)
			}
			want, _, err := ReadArrays(filepath.Join(folder, layout+".safetensors"))
			testkit.OK(t, err)
			testkit.OK(t, cpu.Run(tensor.Inference, func(s *tensor.Scope) {
				testkit.Near(t, vectorsOf(m, faces, 1), s.FromArray(want["embeddings"]).Floats(s), 1e-4)
			}))
			switch layout {
			case "script", "trace":
				checkExports(t, m, []int{1}, []int{5})
			case "odd":
				_, err := m.Export(ONNX, false)
				testkit.Fails(t, err, "aten::erfc")
			case "mbf", "mbf-old":
				content := testkit.Must(os.ReadFile(source))
				_, err := Import(testkit.Write(t, converted, string(content[:len(content)/2])), Preprocessing{})
				testkit.Fails(t, err, converted, "truncated")
			}
		})
	}
}

func TestPublicTorchScriptModel(t *testing.T) {
	path := testkit.Data(t, "models/mobilefacenet-casia.pt")
	_, err := Import(path, Preprocessing{})
	testkit.Fails(t, err, "--input-size", "96x112 gives 128")

	file := testkit.Must(Import(path, Preprocessing{Input: &config.Input{Width: 96, Height: 112}, Std: new(128.0)}))
	card := file.Card
	card.Rectifier.Grid = 4
	m := testkit.Must(New(card, file, cpu, 0))
	defer m.Close()
	checkExports(t, m, []int{1}, []int{3})
}

func TestFusedTorchScriptStaysClose(t *testing.T) {
	file := testkit.Must(Import(testkit.Data(t, "models/mobilefacenet-casia.pt"), Preprocessing{Input: &config.Input{Width: 96, Height: 112}}))
	vectors := func(on Runtime, plain bool) (values []float32) {
		m := testkit.Must(file.Build(on))
		defer m.Close()
		testkit.OK(t, m.Run(tensor.Inference, func(s *tensor.Scope) {
			within := s.Nested
			if plain {
				within = s.Plainly
			}
			values = within(func(s *tensor.Scope) tensor.Tensor {
				return m.embedPhotos(s, s.Images(sampleFaces(m.Input, 0, 2), 112, 96))
			}).Floats(s)
		}))
		return values
	}
	plain, fused, inBytes := vectors(cpu, true), vectors(cpu, false), vectors(Runtime{Device: tensor.CPU, Int8: true}, false)
	testkit.Near(t, fused, plain, 1e-5)
	if testkit.Near(t, inBytes, plain, 0.04); slices.Equal(inBytes, fused) {
		t.Error("int8 was not used")
	}
}

func TestOwnExportImportsAgain(t *testing.T) {
	m := randomModel(t)
	path := testkit.Write(t, filepath.Join(t.TempDir(), "m.pt"), string(testkit.Must(m.Export(TorchScript, false)).Bytes))
	again := testkit.Must(testkit.Must(Import(path, Preprocessing{})).Build(cpu))
	defer again.Close()
	faces := sampleFaces(m.Input, 3, 3)
	testkit.Near(t, vectorsOf(again, faces, 1), vectorsOf(m, faces, 1), 1e-5)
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

	m := randomModel(t, "backbone.name=mobilefacenet", "rectifier.grid=0")
	state := Below(Backbone+".", testkit.Must(m.Snapshot()).Arrays)
	state["attention.weight"] = tensor.FloatArray([]float32{1}, 1)
	testkit.OK(t, writeArrays(path, state, nil))
	_, err := Import(path, Preprocessing{Input: &m.Input})
	testkit.Fails(t, err, "further weight attention.weight")
}
