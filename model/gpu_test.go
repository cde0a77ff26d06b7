package model_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/export"
	"github.com/gridface/gridface/model/internal/modeltest"
	"github.com/gridface/gridface/model/internal/samplefaces"
	"github.com/gridface/gridface/tensor"
)

func TestAGPUGivesTheVectorsOfACPUAndRunsItsExports(t *testing.T) {
	tensortest.NeedGPU(t)
	for _, backbone := range []string{"small", "googlenet", "mobilefacenet", "iresnet18", "deepid"} {
		t.Run(backbone, func(t *testing.T) {
			settings := testkit.Must(config.Load(config.Sources{Set: []string{"input.width=32", "input.height=32", "backbone.name=" + backbone}}))
			onCPU := testkit.Must(model.New(model.Card{Architecture: settings.Architecture}, nil, modeltest.CPU, 1))
			defer onCPU.Close()
			testkit.OK(t, modeltest.CPU.Run(tensor.Inference, func(s *tensor.Scope) { tensortest.Disturb(s, &onCPU.Weights, 0.01) }))
			vectors := func(m *model.Model, round int, mirror bool) (all []float32) {
				for _, features := range testkit.Must(m.FrameFeatures(samplefaces.Draw(m.Input, round, 2), mirror)) {
					all = slices.Concat(all, model.Unit(features))
				}
				return all
			}

			for mixed, tolerance := range map[bool]float64{false: 1e-4, true: 0.03} {
				onGPU := testkit.Must(testkit.Must(onCPU.Snapshot()).Build(model.Runtime{Device: tensortest.Device, Mixed: mixed, Graphs: true}))
				defer onGPU.Close()
				runtime.LockOSThread() // graphs are recorded by a thread that repeats
				defer runtime.UnlockOSThread()
				for round := range 6 {
					testkit.Near(t, vectors(onGPU, round, true), vectors(onCPU, round, true), tolerance)
				}
				if onGPU.Recordings() != 1 {
					t.Error("no batch was replayed")
				}
			}

			exported := testkit.Must(export.Model(onCPU, export.Options{}))
			want := vectors(onCPU, 0, false)
			testkit.OK(t, tensor.Run(tensortest.Device, tensor.Inference, func(s *tensor.Scope) {
				script := tensor.LoadScript(s, exported.Bytes)
				defer script.Close()
				testkit.Near(t, script.Forward(s, s.Images(samplefaces.Draw(onCPU.Input, 0, 2), 32, 32)).Floats(s), want, 1e-4)
			}))
		})
	}
}
