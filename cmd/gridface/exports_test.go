package main

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/internal/testkit"
)

const itsPreprocessing = " --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375"

// withPublicONNX imports that model as `public`, in a folder of the test's own, and gives the flags for LFW.
func withPublicONNX(t *testing.T) (lfw string) {
	source, root := testkit.Data(t, "models/mobilefacenet-ms1m.onnx"), testkit.Data(t, "lfw")
	t.Setenv("GRIDFACE_DETECTOR_PATH", testkit.Data(t, "models/face_detection_yunet_2023mar.onnx"))
	t.Setenv("GRIDFACE_PRECISION", "fp32")
	t.Chdir(t.TempDir())
	testkit.Write(t, "public.onnx", read(source))
	succeeds(t, "import public.onnx --out public"+itsPreprocessing, "onnx, from 112×112 RGB")
	var people []string
	for line := range strings.Lines(read(root + "/peopleDevTrain.txt")) {
		if name, count, _ := strings.Cut(strings.TrimSpace(line), "\t"); count == "2" && len(people) < 60 {
			people = append(people, name)
		}
	}
	testkit.Write(t, "people.txt", strings.Join(people, "\n"))
	return fmt.Sprintf(" --data %s/images --landmarks %[1]s/landmarks.csv --people people.txt", root)
}

func TestCalibrateNoticesWrongPreprocessing(t *testing.T) {
	lfw := withPublicONNX(t)
	succeeds(t, "calibrate public --far 0.01"+lfw)
	succeeds(t, "import public.onnx --out levels --mean 0 --std 1")
	fails(t, "calibrate levels --far 0.01"+lfw, "other preprocessing", itsPreprocessing+" --bgr=false")
	succeeds(t, "calibrate levels --far 0.01 --force"+lfw)
}

func TestAFineTunedImportRunsInTheFieldsTools(t *testing.T) {
	lfw := withPublicONNX(t)
	succeeds(t, "finetune public --out run --set rectifier.grid=8 --set train.steps=4 --set train.batch=8 --set validation.share=0"+lfw)
	succeeds(t, "synth --out others --people 14 --photos 4")
	succeeds(t, "train --data others --out small"+tiny)
	succeeds(t, "prepare "+testkit.Data(t, "lfw/images/Abdullah_Gul")+" --out crops")
	for _, name := range []string{"run", "small"} {
		succeeds(t, fmt.Sprintf("export %s --out %[1]s.onnx --input-size 112x112", name))
		succeeds(t, fmt.Sprintf("embed %s crops --out %[1]s.jsonl", name), "19 vectors", "0 skipped")
		t.Log(testkit.Peer(t, "field_tools.py", name+".onnx", name+".jsonl"))
	}
}

func TestTheWholePhotoExportGivesEmbedsVectors(t *testing.T) {
	manual := read("../../docs/models.md")
	withPublicONNX(t)
	photo := testkit.Must(imaging.Open(testkit.Data(t, "lfw/images/Adrien_Brody/Adrien_Brody_0001.jpg")))
	wall := imaging.New(1500, 1100, color.Gray{Y: 90})
	for name, picture := range map[string]image.Image{
		"plain": photo, "sideways": imaging.Rotate90(photo), "upside-down": imaging.Rotate180(photo), "tilted": imaging.Rotate(photo, 25, color.Black),
		"large": imaging.Resize(photo, 1100, 0, imaging.Linear), "close-up": imaging.Crop(photo, image.Rect(80, 85, 171, 180)),
		"far": imaging.Paste(wall, photo, image.Pt(600, 300)), "tiny": imaging.Paste(wall, imaging.Resize(photo, 90, 0, imaging.Box), image.Pt(300, 200)),
	} {
		var content bytes.Buffer
		testkit.OK(t, png.Encode(&content, picture))
		testkit.Write(t, filepath.Join("photos", name+".png"), content.String())
	}
	succeeds(t, "export public --out photos.pt --whole-photos")
	succeeds(t, "embed public photos --out photos.jsonl")
	cosines := testkit.FromJSON[map[string]float64](t, testkit.Peer(t, "whole_photos.py", "photos.pt", "photos.jsonl"))
	for path, cosine := range cosines {
		if cosine < 0.999 || len(cosines) != 8 {
			t.Errorf("%s, one of %d, has a cosine of %v", path, len(cosines), cosine)
		}
	}

	t.Run("the manual's examples", func(t *testing.T) {
		succeeds(t, "export public --out model.pt")
		succeeds(t, "export public --out model.onnx")
		succeeds(t, "prepare photos/plain.png --out crops")
		testkit.Write(t, "crop.png", read(testkit.Must(filepath.Glob("crops/plain.*"))[0]))
		testkit.Write(t, "photo.jpg", read("photos/plain.png"))
		script := ""
		for _, example := range regexp.MustCompile("(?s)```python\n(.*?)```").FindAllStringSubmatch(manual, -1) {
			script += example[1] + "print('vectors', *vectors.shape)\n"
		}
		output, err := exec.CommandContext(t.Context(), testkit.Python(t), "-c", script).CombinedOutput()
		if err != nil || strings.Count(string(output), "vectors 1 128") != 3 {
			t.Errorf("%v\n%s", err, output)
		}
	})
}
