package detect_test

import (
	"image"
	"image/color"
	"image/draw"
	"math/cmplx"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/testkit"
)

func open(t *testing.T, set ...string) *detect.Detector {
	d := detect.New(testkit.Must(config.Load(config.Sources{Set: set})).Detector)
	t.Cleanup(d.Close)
	return d
}

func lfw(t *testing.T) []data.Photo {
	return testkit.Must(data.FindPeople(testkit.Data(t, "lfw/images"), "", testkit.Must(data.ReadLandmarks(testkit.Data(t, "lfw/landmarks.csv"))))).Photos()
}

func apart(a, b align.Landmarks) (largest float64) {
	for i := range a {
		largest = max(largest, cmplx.Abs(a[i]-b[i]))
	}
	return largest
}

func TestLandmarksAreOpenCVs(t *testing.T) {
	d := open(t, testkit.Detector(t))
	photos := lfw(t)
	// JPEG decoders differ by a level or two, so the pixels come from the one that OpenCV uses.
	pixels := t.TempDir()
	var sample []data.Photo
	args := []string{pixels}
	for i := 0; i < len(photos); i += 40 {
		sample = append(sample, photos[i])
		args = append(args, photos[i].Path)
	}
	testkit.Peer(t, "images.py", args...)
	largest := 0.0
	for _, photo := range sample {
		picture := image.NewNRGBA(image.Rect(0, 0, 250, 250))
		nearest := 999.0
		picture.Pix = testkit.Must(os.ReadFile(filepath.Join(pixels, filepath.Base(photo.Path))))
		for _, face := range testkit.Must(d.Find(picture, detect.Search{All: true})) {
			nearest = min(nearest, apart(face.Landmarks, *photo.Landmarks))
		}
		largest = max(largest, nearest)
	}
	t.Logf("%d photos are within %.2f px", len(sample), largest)
	if largest > 0.5 {
		t.Fail()
	}
}

func TestFacesOfEverySize(t *testing.T) {
	d := open(t, testkit.Detector(t))
	photo := lfw(t)[0]
	source := testkit.Must(photo.Decode())
	wantAt := func(found []align.Detection, scale float64, corner complex128) {
		t.Helper()
		want := align.Detection{Landmarks: *photo.Landmarks}.Moved(align.Similarity{Scale: complex(scale, 0), Shift: corner})
		if !slices.ContainsFunc(found, func(f align.Detection) bool { return apart(f.Landmarks, want.Landmarks) < 10*scale }) {
			t.Errorf("nothing is near %v among %v", want.Landmarks, found)
		}
	}

	filling := imaging.Resize(imaging.Crop(source, image.Rect(80, 85, 170, 185)), 1800, 2000, imaging.Linear)
	wantAt(testkit.Must(d.Find(filling, detect.Search{})), 20, -1600-1700i)

	// 48 megapixels, with a large face, and faces of 33 pixels in a corner and on the seam between tiles.
	large := imaging.New(8000, 6000, color.Gray{Y: 120})
	places := map[image.Point]int{{7900, 5900}: 75, {850, 670}: 75, {3000, 2000}: 1500}
	for corner, side := range places {
		draw.Draw(large, image.Rect(0, 0, side, side).Add(corner), imaging.Resize(source, side, side, imaging.Linear), image.Point{}, draw.Src)
	}
	found := testkit.Must(d.Find(large, detect.Search{All: true}))
	for corner, side := range places {
		wantAt(found, float64(side)/250, complex(float64(corner.X), float64(corner.Y)))
	}
	if len(found) != 3 || len(testkit.Must(d.Find(imaging.New(3, 1, color.White), detect.Search{}))) != 0 {
		t.Errorf("found %d faces", len(found))
	}
}

func TestDownloadIsCheckedAndDoneOnce(t *testing.T) {
	genuine := testkit.Must(os.ReadFile(testkit.Data(t, "models/face_detection_yunet_2023mar.onnx")))
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		testkit.Must(w.Write(map[string][]byte{"/real": genuine, "/other": genuine[1:]}[r.URL.Path]))
	}))
	defer server.Close()
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	find := func(set ...string) error {
		_, err := open(t, append([]string{"detector.path="}, set...)...).Find(imaging.New(40, 40, color.White), detect.Search{})
		return err
	}
	testkit.Fails(t, find("detector.url="+server.URL+"/other"), "SHA-256", "put it at "+filepath.Join(cache, "gridface"))
	testkit.OK(t, find("detector.url="+server.URL+"/real"))
	testkit.OK(t, find("detector.url="+server.URL+"/real"))
	if requests.Load() != 2 {
		t.Errorf("%d requests", requests.Load())
	}

	server.Close()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	offline := find("detector.url=" + server.URL + "/real")
	testkit.Fails(t, offline, "Fetch "+server.URL+"/real", "detector.path")
	if !fault.IsFatal(offline) {
		t.Error("every photo would report the missing detector")
	}
}
