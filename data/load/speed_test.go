package load_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/load"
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
