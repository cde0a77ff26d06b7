package export_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model/internal/modeltest"
	"github.com/gridface/gridface/model/internal/samplefaces"
)

func TestExportsMatchInRealRuntimes(t *testing.T) {
	t.Run("small", func(t *testing.T) {
		m := modeltest.Random(t)
		_, corners, err := m.Straighten(samplefaces.Draw(m.Input, 0, 1))
		testkit.OK(t, err)
		if slices.Max(corners[0]) < 1.01 && slices.Min(corners[0]) > -0.01 {
			t.Fatal("the warp is too near the identity to test anything")
		}
		modeltest.CheckExports(t, m, []int{1}, []int{3}, []int{64})
	})
	for _, set := range []string{
		"backbone.name=googlenet rectifier.centred=false rectifier.grid=1 input.width=48 input.height=56",
		"backbone.name=ir18 backbone.bgr=true input.width=32 input.height=32",
	} {
		t.Run(set, func(t *testing.T) {
			modeltest.CheckExports(t, modeltest.Random(t, strings.Fields(set)...), []int{1}, []int{3})
		})
	}
	for _, name := range []string{"paper", "adaptive"} {
		t.Run(name, func(t *testing.T) {
			m := modeltest.Random(t, "aggregator.name="+name, "aggregator.groups=2", "backbone.name=deepid", "input.width=48", "input.height=48")
			modeltest.CheckExports(t, m, []int{1, 2}, []int{3, 7}, []int{2, 16}, []int{1, 37})
		})
	}
}
