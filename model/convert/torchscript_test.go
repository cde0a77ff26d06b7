package convert

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/export"
	"github.com/gridface/gridface/model/internal/modeltest"
	"github.com/gridface/gridface/model/internal/samplefaces"
	"github.com/gridface/gridface/tensor"
)

func TestPublicTorchScriptModel(t *testing.T) {
	path := testkit.Data(t, "models/mobilefacenet-casia.pt")
	_, err := Import(path, Preprocessing{})
	testkit.Fails(t, err, "--input-size", "96x112 gives 128")

	file := testkit.Must(Import(path, Preprocessing{Input: &config.Input{Width: 96, Height: 112}, Std: new(config.Grey(128.0))}))
	card := file.Card
	card.Rectifier.Grid = 4
	m := testkit.Must(model.New(card, file, modeltest.CPU, 0))
	defer m.Close()
	modeltest.CheckExports(t, m, []int{1}, []int{3})
}

func TestFusedTorchScriptStaysClose(t *testing.T) {
	file := testkit.Must(Import(testkit.Data(t, "models/mobilefacenet-casia.pt"), Preprocessing{Input: &config.Input{Width: 96, Height: 112}}))
	vectors := func(on model.Runtime, plain bool) (values []float32) {
		m := testkit.Must(file.Build(on))
		defer m.Close()
		testkit.OK(t, m.Run(tensor.Inference, func(s *tensor.Scope) {
			within := s.Nested
			if plain {
				within = s.Plainly
			}
			values = within(func(s *tensor.Scope) tensor.Tensor {
				return m.Features(s, s.Images(samplefaces.Draw(m.Input, 0, 2), 112, 96).ChannelsLast(s)).Unit(s)
			}).Floats(s)
		}))
		return values
	}
	plain := vectors(modeltest.CPU, true)
	fused := vectors(modeltest.CPU, false)
	inBytes := vectors(model.Runtime{Device: tensor.CPU, Int8: true}, false)
	testkit.Near(t, fused, plain, 1e-5)
	testkit.Near(t, inBytes, plain, 0.04)
	if slices.Equal(inBytes, fused) {
		t.Error("int8 was not used")
	}
}

func TestOwnExportImportsAgain(t *testing.T) {
	m := modeltest.Random(t)
	path := testkit.Write(t, filepath.Join(t.TempDir(), "m.pt"), string(testkit.Must(export.Model(m, export.Options{})).Bytes))
	again := testkit.Must(testkit.Must(Import(path, Preprocessing{})).Build(modeltest.CPU))
	defer again.Close()
	faces := samplefaces.Draw(m.Input, 3, 3)
	testkit.Near(t, modeltest.Vectors(again, faces, 1), modeltest.Vectors(m, faces, 1), 1e-5)
}

func TestATraceWithPReLURunsInMixedPrecision(t *testing.T) {
	file := testkit.Must(Import(testkit.Data(t, "faults/models/prelu-traced.pt"), Preprocessing{Input: &config.Input{Width: 64, Height: 64}}))
	exact := testkit.Must(file.Build(modeltest.CPU))
	mixed := testkit.Must(file.Build(model.Runtime{Device: tensor.CPU, Mixed: true}))
	defer exact.Close()
	defer mixed.Close()
	faces := samplefaces.Draw(exact.Input, 0, 2)
	testkit.Near(t, modeltest.Vectors(mixed, faces, 1), modeltest.Vectors(exact, faces, 1), 0.02)
	testkit.OK(t, mixed.Run(tensor.Training, func(s *tensor.Scope) { mixed.Features(s, s.Images(faces, 64, 64)) }))
}
