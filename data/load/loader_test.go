package load_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/testkit"
)

var size64, size112 = config.Input{Width: 64, Height: 64}, config.Input{Width: 112, Height: 112}

func TestCachedPhotoIsDecodedOnce(t *testing.T) {
	root := t.TempDir()
	testkit.OK(t, synthetic.Write(root, 1, 2, 0))
	photos := testkit.Must(data.FindPeople(root, "", nil)).Photos()
	loader := load.New(size112, load.Alignment{}, size112.Bytes()) // room for one
	testkit.Must(loader.Load(photos[0]))
	testkit.Must(loader.Load(photos[1]))
	testkit.OK(t, os.RemoveAll(filepath.Dir(photos[0].Path)))
	testkit.Must(loader.Load(photos[0]))
	_, err := loader.Load(photos[1])
	testkit.Fails(t, err, photos[1].Path, "no such file")
}

func TestMostFrontalGoesByLandmarks(t *testing.T) {
	frontal := align.Template(size112)
	turned := align.Template(size112)
	turned[2] += 15
	got := testkit.Must(load.New(size64, load.Alignment{}, 0).MostFrontal([]data.Photo{{Landmarks: &turned}, {Landmarks: &frontal}}, 0.5))
	if len(got) != 1 || got[0].Landmarks != &frontal {
		t.Errorf("got %+v", got)
	}
}
