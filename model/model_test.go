package model_test

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/internal/modeltest"
	"github.com/gridface/gridface/model/internal/samplefaces"
	"github.com/gridface/gridface/tensor"
)

func TestEveryBackboneGivesEachParameterAGradient(t *testing.T) {
	for _, name := range []string{"small", "googlenet", "deepid", "mobilefacenet", "iresnet18", "ir18"} {
		m := modeltest.Random(t, "backbone.name="+name, "input.width=48", "input.height=48", "backbone.features=20", "rectifier.grid=3")
		testkit.OK(t, m.Run(tensor.Training, func(s *tensor.Scope) {
			parameters := append(m.Weights.Parameters(model.Rectifier), m.Weights.Parameters(model.Backbone)...)
			for _, p := range parameters {
				p.Tensor.SetTrainable(s, true)
			}
			m.Features(s, s.Images(samplefaces.Draw(m.Input, 0, 3), 48, 48)).Mul(s, s.Normal(3, 20)).Sum(s).Backward(s)
			for _, p := range parameters {
				if size := p.Tensor.Grad(s).Abs(s).Sum(s).Float(s); math.IsNaN(size-size) || size == 0 && len(p.Tensor.Shape()) > 1 {
					t.Errorf("%s: %s has a gradient of size %v", name, p.Name, size)
				}
			}
		}))
	}
}

func TestAddedModulesStartFromTheBaseModelsOutput(t *testing.T) {
	base := modeltest.Random(t, "rectifier.grid=0")
	card := base.Card
	card.Rectifier.Grid = 8
	card.Aggregator.Name = "adaptive"
	larger := testkit.Must(model.New(card, testkit.Must(base.Snapshot()), modeltest.CPU, 2))
	defer larger.Close()
	faces := samplefaces.Draw(base.Input, 0, 6)
	testkit.Near(t, modeltest.Vectors(larger, faces, 1), modeltest.Vectors(base, faces, 1), 0)
	testkit.Near(t, modeltest.Vectors(larger, faces, 3), modeltest.Vectors(base, faces, 3), 1e-6)
}

func TestMixedPrecisionStaysClose(t *testing.T) {
	m := modeltest.Random(t)
	faces := samplefaces.Draw(m.Input, 0, 2)
	exact := modeltest.Vectors(m, faces, 1)
	m.Mixed = true
	mixed := modeltest.Vectors(m, faces, 1)
	testkit.Near(t, mixed, exact, 0.02)
	if slices.Equal(mixed, exact) {
		t.Error("bf16 changed nothing")
	}
}

func TestBadFilesSayWhatIsWrong(t *testing.T) {
	m := modeltest.Random(t, "backbone.name=deepid", "rectifier.grid=0")
	path := filepath.Join(t.TempDir(), "m.safetensors")
	testkit.OK(t, testkit.Must(m.Snapshot()).Write(path))
	good := string(testkit.Must(os.ReadFile(path)))
	withHeader := func(header string) string {
		return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header
	}
	for _, bad := range [][2]string{
		{"", "truncated"},
		{good[:100], "truncated"},
		{good[:len(good)-1], "truncated"},
		{"\xff\xff\xff\xff\xff\xff\xff\x7f{}", "truncated"},
		{withHeader(`{"w":{"dtype":"F32","shape":[1000000,1000000],"data_offsets":[0,4000000000000]}}`), "truncated"},
		{good[:len(good)-1] + "?", "checksum"},
		{strings.Replace(good, `format_version":"3"`, `format_version":"4"`, 1), "newer"},
		{strings.Replace(good, `\"features\":128`, `\"features\":999`, 1), "where the network needs"},
		{withHeader("{}"), "another program's"},
		{"PK\x03\x04 an archive", "gridface import"},
		{"<html>Not found</html>", "not a gridface model"},
	} {
		_, err := model.Open(testkit.Write(t, path, bad[0]), modeltest.CPU)
		testkit.Fails(t, err, path, bad[1])
	}
}

func TestOddSets(t *testing.T) {
	for _, name := range []string{"mean", "adaptive", "paper"} {
		m := modeltest.Random(t, "aggregator.name="+name, "aggregator.groups=4")
		f := testkit.Must(m.FrameFeatures(samplefaces.Draw(m.Input, 0, 2), false))
		results := testkit.Must(m.Pool([][][]float32{nil, f[:1], slices.Repeat(f[:1], 5), f}))
		testkit.Fails(t, results[0].Err, "no readable frame")
		if name == "paper" {
			testkit.Fails(t, results[1].Err, "at least 4 frames")
			testkit.Fails(t, results[2].Err, "identical")
			testkit.Fails(t, results[3].Err, "at least 4 frames")
			continue
		}
		testkit.Near(t, results[1].Vector, model.Unit(f[0]), 1e-6)
		testkit.Near(t, results[2].Vector, model.Unit(f[0]), 1e-5)
		testkit.Near(t, model.Unit(results[3].Vector), results[3].Vector, 1e-6)
	}
}

func TestLongVideoTakesBoundedMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, name := range []string{"adaptive", "paper"} {
		m := modeltest.Random(t, "aggregator.name="+name)
		loop := testkit.Must(m.FrameFeatures(samplefaces.Draw(m.Input, 0, 16), false))
		stream := m.NewStream(100_000, false)
		before := heap()
		live := tensor.Live()
		for i := range 100_000 {
			testkit.OK(t, stream.Add(slices.Clone(loop[i%16])))
		}
		if grown := heap() - before; grown > 2<<20 || tensor.Live() != live {
			t.Errorf("%s holds %d bytes and %d tensors more", name, grown, tensor.Live()-live)
		}
		testkit.Near(t, testkit.Must(stream.Finish()).Vector, testkit.Must(m.Pool([][][]float32{loop}))[0].Vector, 1e-4)
	}
}

// BenchmarkAggregation reports the time to aggregate sets of 16 frames, as a share of the time to embed the frames.
func BenchmarkAggregation(b *testing.B) {
	for _, name := range []string{"adaptive", "paper"} {
		b.Run(name, func(b *testing.B) {
			settings := testkit.Must(config.Load(config.Sources{Set: []string{"aggregator.name=" + name}}))
			m := testkit.Must(model.New(model.Card{Architecture: settings.Architecture}, nil, modeltest.CPU, 1))
			defer m.Close()
			faces := samplefaces.Draw(m.Input, 0, 128)
			var embedding time.Duration
			for b.Loop() {
				began := time.Now()
				frames := [][]float32{}
				for len(frames) < model.PartFrames {
					frames = append(frames, testkit.Must(m.FrameFeatures(faces, false))...)
				}
				embedding += time.Since(began)
				testkit.Must(m.Pool(slices.Collect(slices.Chunk(frames, 16))))
			}
			b.ReportMetric(100*float64(b.Elapsed()-embedding)/float64(embedding), "%")
		})
	}
}
