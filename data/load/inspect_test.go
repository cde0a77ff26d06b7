package load_test

import (
	"errors"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/internal/testkit"
)

// countingFinder is the real detector.
type countingFinder struct {
	*detect.Detector
	searches atomic.Int32
}

func (c *countingFinder) Find(photo image.Image, search detect.Search) ([]align.Detection, error) {
	c.searches.Add(1)
	return c.Detector.Find(photo, search)
}

func newFinder(t *testing.T, setting string) *countingFinder {
	detector := detect.New(testkit.Must(config.Load(config.Sources{Set: []string{setting}})).Detector)
	t.Cleanup(detector.Close)
	return &countingFinder{Detector: detector}
}

func lfwPhotos(t *testing.T) []data.Photo {
	landmarks := testkit.Must(data.ReadLandmarks(testkit.Data(t, "lfw/landmarks.csv")))
	return testkit.Must(data.FindPeople(testkit.Data(t, "lfw/images"), testkit.Data(t, "lfw/peopleDevTest.txt"), landmarks)).Photos()[:160]
}

func TestOnlyALargeFolderOfCropsEscapesDetection(t *testing.T) {
	crops := t.TempDir()
	wholes := t.TempDir()
	for i, photo := range lfwPhotos(t) {
		picture := testkit.Must(photo.Decode())
		crop := make([]byte, size112.Bytes())
		testkit.Must(align.NewFace(picture, *photo.Landmarks, size112)).Render(align.View{}, crop)
		name := fmt.Sprint(i, ".bmp")
		testkit.OK(t, imaging.Save(media.ToImage(crop, 112, 112), filepath.Join(crops, name)))
		if i%4 == 0 {
			testkit.OK(t, imaging.Save(imaging.Resize(picture, 112, 112, imaging.Linear), filepath.Join(wholes, name)))
		} else {
			testkit.OK(t, os.Link(filepath.Join(crops, name), filepath.Join(wholes, name)))
		}
	}
	loadAll := func(folder string) (searches, detected int) {
		finder := newFinder(t, testkit.Detector(t))
		loader := load.New(size112, load.Alignment{Finder: finder}, 0)
		photos := data.PhotosOf(testkit.Must(data.FindInputs([]string{folder}, true, nil)))
		testkit.OK(t, loader.Inspect(photos))
		for _, photo := range photos {
			if face, err := loader.Load(photo); err != nil || face.Detected != nil {
				detected++
			}
		}
		return int(finder.searches.Load()), detected
	}
	if searches, detected := loadAll(crops); searches > 40 || detected != 0 {
		t.Errorf("crops took %d searches, and %d were cut anew", searches, detected)
	}
	if _, detected := loadAll(wholes); detected < 40 || detected > 44 {
		t.Errorf("of 40 whole photos among 120 crops, %d were cut anew", detected)
	}
	testkit.OK(t, data.MarkCrops(wholes))
	if searches, _ := loadAll(wholes); searches != 0 {
		t.Errorf("a marked folder took %d searches", searches)
	}
}

func TestWhatPlainlyDoesNotFitIsRefused(t *testing.T) {
	finder := newFinder(t, testkit.Detector(t))
	photos := lfwPhotos(t)[:8]
	inspect := func(alignment load.Alignment, photos []data.Photo) error {
		alignment.Finder = finder
		return load.New(size112, alignment, 0).Inspect(photos)
	}
	testkit.OK(t, inspect(load.Alignment{ByLandmarks: true}, photos))
	for _, photo := range photos {
		for i := range photo.Landmarks {
			photo.Landmarks[i] *= 0.8
		}
	}
	testkit.Fails(t, inspect(load.Alignment{ByLandmarks: true}, photos), "--landmarks does not fit", photos[0].Path)

	for i := range photos {
		photos[i].Landmarks = nil
	}
	if err := inspect(load.Alignment{AsTheyAre: true}, photos); !errors.Is(err, load.ErrMisfit) {
		t.Errorf("whole photos as crops: %v", err)
	}
	testkit.OK(t, inspect(load.Alignment{AsTheyAre: true}, testkit.Must(data.FindPeople(testkit.Data(t, "orl"), "", nil)).Photos()))

	finder = newFinder(t, "detector.path=nowhere")
	testkit.OK(t, inspect(load.Alignment{AsTheyAre: true}, photos))
}
