package model

import (
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/tensor"
)

func TestATraceWithPReLURunsInMixedPrecision(t *testing.T) {
	file := testkit.Must(Import(testkit.Data(t, "faults/models/prelu-traced.pt"), Preprocessing{Input: &config.Input{Width: 64, Height: 64}}))
	exact, mixed := testkit.Must(file.Build(cpu)), testkit.Must(file.Build(Runtime{Device: tensor.CPU, Mixed: true}))
	defer exact.Close()
	defer mixed.Close()
	faces := sampleFaces(exact.Input, 0, 2)
	testkit.Near(t, vectorsOf(mixed, faces, 1), vectorsOf(exact, faces, 1), 0.02)
	testkit.OK(t, mixed.Run(tensor.Training, func(s *tensor.Scope) { mixed.Features(s, s.Images(faces, 64, 64)) }))
}
