package face_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/face"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/convert"
	"github.com/gridface/gridface/tensor"
)

// public opens the public MobileFaceNet, with a threshold.
func public(t *testing.T) *face.Recognizer {
	file := testkit.Must(convert.Import(testkit.Data(t, "models/mobilefacenet-casia.pt"), convert.Preprocessing{Input: &config.Input{Width: 96, Height: 112}, Std: new(config.Grey(128.0))}))
	file.Card.Threshold = &model.Threshold{Score: 0.45, FAR: 1e-3}
	path := filepath.Join(t.TempDir(), "m")
	testkit.OK(t, file.Write(path))
	r := testkit.Must(face.Open(path, face.Options{Set: []string{testkit.Detector(t)}}))
	t.Cleanup(r.Close)
	return r
}

func lfwPath(t *testing.T, person string, number int) string {
	return testkit.Data(t, fmt.Sprintf("lfw/images/%s/%[1]s_%04d.jpg", person, number))
}

func lfw(t *testing.T, person string, number int) image.Image {
	return testkit.Must(face.Decode(testkit.Must(os.ReadFile(lfwPath(t, person, number)))))
}

const ann, bo, cy = "Abdullah_Gul", "Adrien_Brody", "Alejandro_Toledo"

func TestPhotos(t *testing.T) {
	r := public(t)
	ctx := t.Context()
	same := testkit.Must(r.Verify(ctx, lfw(t, bo, 1), lfw(t, bo, 2)))
	other := testkit.Must(r.Verify(ctx, lfw(t, bo, 1), lfw(t, ann, 1)))
	if same.Outcome != face.Same || other.Outcome != face.Different {
		t.Errorf("got %v and %v", same, other)
	}
	blank := imaging.New(750, 250, color.Gray{Y: 90})
	two := imaging.Paste(imaging.Paste(blank, lfw(t, bo, 2), image.Point{}), lfw(t, ann, 1), image.Pt(500, 0))
	_, none := r.Verify(ctx, blank, blank)
	_, several := r.Embed(ctx, two)
	if !errors.Is(none, face.ErrNoFace) || !errors.Is(several, face.ErrSeveralFaces) || r.Compare(face.Subject{}, face.Subject{}).Outcome == face.Same {
		t.Errorf("got %v and %v", none, several)
	}

	// The left eye, as lfw/landmarks.csv has it.
	testkit.Near(t, testkit.Must(r.Detect(ctx, lfw(t, "AJ_Cook", 1)))[0].Landmarks[0][:], []float64{98.4, 114.4}, 0.5)

	g := testkit.Must(r.OpenGallery(filepath.Join(t.TempDir(), "g")))
	testkit.OK(t, r.Enrol(ctx, g, "Bo", testkit.Must(r.Embed(ctx, lfw(t, bo, 1)))))
	identities := testkit.Must(r.Identify(ctx, g, two.SubImage(image.Rect(10, 10, 750, 250)), face.Query{}))
	outcomes := map[face.Outcome]int{}
	for _, id := range identities {
		outcomes[id.Outcome]++
		if id.Name == "Bo" && id.Box.X > 100 {
			t.Errorf("the face %v is named %q", id.Box, id.Name)
		}
	}
	testkit.OK(t, g.Close())
	if outcomes[face.Known] != 1 || outcomes[face.Unknown] == 0 {
		t.Errorf("got %v", outcomes)
	}
}

func wantAlike(t *testing.T, r *face.Recognizer, path string, upright face.Subject) {
	t.Helper()
	score := r.Compare(testkit.Must(r.EmbedFile(t.Context(), path)), upright).Score
	t.Logf("%s: %.4f", filepath.Base(path), score)
	if score <= 0.98 {
		t.Fail()
	}
}

func TestEveryEXIFOrientation(t *testing.T) {
	r := public(t)
	photo := lfw(t, bo, 1)
	upright := testkit.Must(r.Embed(t.Context(), photo))
	for i, stored := range []image.Image{
		photo, imaging.FlipH(photo), imaging.Rotate180(photo), imaging.FlipV(photo),
		imaging.Transpose(photo), imaging.Rotate90(photo), imaging.Transverse(photo), imaging.Rotate270(photo),
	} {
		var content strings.Builder
		testkit.OK(t, jpeg.Encode(&content, stored, &jpeg.Options{Quality: 95}))
		exif := fmt.Sprintf("\xff\xd8\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00%c\x00\x00\x00\x00\x00\x00", i+1)
		wantAlike(t, r, testkit.Write(t, filepath.Join(t.TempDir(), fmt.Sprint("tag", i+1, ".png")), exif+content.String()[2:]), upright)
	}
}

func still(t *testing.T, person string, number int) []string {
	return []string{"-loop", "1", "-t", "1", "-i", lfwPath(t, person, number)}
}

func TestEveryRotationTag(t *testing.T) {
	r := public(t)
	t.Chdir(t.TempDir())
	var upright face.Subject
	for i, filter := range []string{"null", "transpose=clock", "hflip,vflip", "transpose=cclock"} {
		testkit.FFmpeg(t, append(still(t, bo, 1), "-vf", filter, "-c:v", "mpeg4", "-q:v", "1", "turned.mp4")...)
		// The track's matrix is written here, as ffmpeg's option for it differs between versions.
		const one, minusOne, zero = "\x00\x01\x00\x00", "\xff\xff\x00\x00", "\x00\x00\x00\x00"
		matrix := []string{one + zero + zero + zero + one, zero + minusOne + zero + one + zero, minusOne + zero + zero + zero + minusOne, zero + one + zero + minusOne + zero}[i]
		content := testkit.Must(os.ReadFile("turned.mp4"))
		copy(content[strings.Index(string(content), "tkhd")+44:], matrix)
		// Names that ffmpeg would take for an option or a protocol.
		name := testkit.Write(t, []string{"-i.mp4", "pipe:0.mp4", "concat:a|b.mp4", "file:x.MP4"}[i], string(content))
		if i == 0 {
			upright = testkit.Must(r.EmbedFile(t.Context(), name))
		}
		wantAlike(t, r, name, upright)
	}
}

func TestOneTrackForEachPersonAndShot(t *testing.T) {
	r := public(t)
	t.Chdir(t.TempDir())
	encode := []string{"-c:v", "mpeg4", "-q:v", "2"}
	for name, graph := range map[string]string{
		"together.mp4": "hstack,pad=560:280,crop=500:250:t*50:t*25", // and the camera pans
		"cut.mp4":      "concat",
	} {
		testkit.FFmpeg(t, append(append(append(still(t, bo, 1), still(t, cy, 2)...), "-filter_complex", graph), append(encode, name)...)...)
		tracks := testkit.Must(r.EmbedAllInFile(t.Context(), name))
		if len(tracks) != 2 || r.Compare(tracks[0], tracks[1]).Outcome != face.Different || tracks[0].Frames < 4 || tracks[1].Frames < 4 {
			t.Fatalf("%s has tracks %+v", name, tracks)
		}
		if _, err := r.EmbedFile(t.Context(), name); !errors.Is(err, face.ErrSeveralFaces) {
			t.Errorf("%s: %v", name, err)
		}
	}
	testkit.FFmpeg(t, append(append(append(still(t, bo, 1), still(t, bo, 2)...), "-filter_complex", "concat"), append(encode, "one.mp4")...)...)
	if r.Compare(testkit.Must(r.EmbedFile(t.Context(), "one.mp4")), testkit.Must(r.Embed(t.Context(), lfw(t, bo, 2)))).Outcome != face.Same {
		t.Error("two shots of one person are not that person")
	}

	_, err := r.EmbedFile(t.Context(), testkit.Write(t, "list.mp4", "ffconcat version 1.0\nfile one.mp4\n"))
	testkit.Fails(t, err, "list.mp4", "playlists are never followed")
	t.Setenv("PATH", "")
	_, err = r.EmbedFile(t.Context(), "one.mp4")
	testkit.Fails(t, err, "needs ffmpeg")
}

func TestManyGoroutinesGetTheirOwnAnswers(t *testing.T) {
	before := tensor.Live()
	r := testkit.Must(face.Open(modelPath, face.Options{Aligned: true, Set: []string{"precision=fp32"}}))
	var callers sync.WaitGroup
	for person := range 16 {
		photo := synthetic.Face(2, person, 0)
		alone := testkit.Must(r.Embed(t.Context(), photo))
		callers.Go(func() {
			for range 50 {
				if score := r.Compare(testkit.Must(r.Embed(t.Context(), photo)), alone).Score; score < 0.99999 {
					t.Errorf("person %d scores %v with themselves", person, score)
				}
			}
		})
	}
	callers.Wait()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, late := r.Embed(cancelled, synthetic.Face(0, 0, 0))
	r.Close()
	_, closed := r.Embed(t.Context(), synthetic.Face(0, 0, 0))
	if !errors.Is(late, context.Canceled) || !errors.Is(closed, face.ErrClosed) || tensor.Live() != before {
		t.Errorf("got %v and %v, with %d tensors left", late, closed, tensor.Live()-before)
	}
}

func TestFromAnotherModule(t *testing.T) {
	program := t.TempDir()
	testkit.Write(t, filepath.Join(program, "main.go"), `package main
		import ("context"; "fmt"; "os"; "github.com/gridface/gridface/face")
		func main() {
			r, _ := face.Open(os.Args[1], face.Options{})
			subject, err := r.EmbedFile(context.Background(), os.Args[2])
			fmt.Println("values:", len(subject.Embedding), err)
		}`)
	output := testkit.InAnotherModule(t, program, `go run . "$GF/testdata/v1/model.safetensors" "$GF/testdata/v1/faces/1/1.png"`)
	testkit.Contains(t, output, "values: 16 <nil>")
}

// BenchmarkSoak reports resident memory after the first tenth of its calls, and at the end.
func BenchmarkSoak(b *testing.B) {
	r := testkit.Must(face.Open(modelPath, face.Options{Aligned: true}))
	photo := synthetic.Face(0, 0, 0)
	defer r.Close()
	phase := func(calls int, unit string) {
		var callers sync.WaitGroup
		var done atomic.Int64
		for range 16 {
			callers.Go(func() {
				for done.Add(1) <= int64(calls) {
					testkit.Must(r.Embed(b.Context(), photo))
				}
			})
		}
		callers.Wait()
		var size, resident int
		testkit.Must(fmt.Sscan(string(testkit.Must(os.ReadFile("/proc/self/statm"))), &size, &resident))
		b.ReportMetric(float64(resident*os.Getpagesize())/1e6, unit)
	}
	phase(b.N/10, "MB-warm")
	phase(b.N-b.N/10, "MB-end")
}
