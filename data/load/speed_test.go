package load_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/internal/testkit"
)

// BenchmarkDecodeAndAlign does the work of `peer/align.py`, on one core.
func BenchmarkDecodeAndAlign(b *testing.B) {
	root := filepath.Join(os.Getenv("FACE_DATA"), "lfw")
	landmarks, err := data.ReadLandmarks(filepath.Join(root, "landmarks.csv"))
	if err != nil {
		b.Skip("set FACE_DATA: ", err)
	}
	photos := testkit.Must(data.FindPeople(filepath.Join(root, "images"), "", landmarks)).Photos()
	loader := load.New(config.Input{Width: 112, Height: 112}, load.Alignment{}, 0)
	crop := make([]byte, loader.Crop.Bytes())
	for i := 0; b.Loop(); i++ {
		testkit.Must(loader.Load(photos[i%2000])).Render(align.View{}, crop)
	}
}

var measuredPack = flag.String("pack", "", "a pack of 112×112 JPEGs, which `peer/feed.py` writes")

// BenchmarkFeedFromAPack makes the recipe large's batches without a cache, as `peer/feed.py` does. Give it -cpu 1.
func BenchmarkFeedFromAPack(b *testing.B) {
	if *measuredPack == "" {
		b.Skip("it needs -pack")
	}
	load.TuneCollector()
	people := testkit.Must(data.IndexPeople(*measuredPack, "", nil))
	for _, noise := range []string{"0", "0.08"} {
		b.Run("noise "+noise, func(b *testing.B) {
			const batch = 128
			c := testkit.Must(config.Load(config.Sources{Recipe: "large", Set: []string{"augment.landmark_noise=" + noise}}))
			sampler := sample.Options{Batch: batch, Crop: c.Input, Augment: c.Augment}.Shuffled(people)
			loader := load.New(c.Input, load.Alignment{}, 0)
			b.ReportAllocs()
			for step := 0; b.Loop(); step++ {
				_, failures := loader.Render(sampler(step).Shots)
				testkit.OK(b, errors.Join(failures...))
			}
			b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "images/s")
		})
	}
}
