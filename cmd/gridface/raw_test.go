package main

import (
	"encoding/csv"
	"image/color"
	"os"
	"strings"
	"testing"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/internal/testkit"
)

// inAlbum moves to a folder with raw photos of four people, a video among them, and the public model.
func inAlbum(t *testing.T) (detector string) {
	detector = " --set " + testkit.Detector(t)
	t.Chdir(t.TempDir())
	for short, person := range map[string]string{"ann": "Abdullah_Gul", "bo": "Adrien_Brody", "cy": "Alejandro_Toledo", "di": "Alvaro_Uribe"} {
		for _, n := range "123456" {
			testkit.Write(t, "album/"+short+"/"+string(n)+".jpg", read(testkit.Data(t, "lfw/images/"+person+"/"+person+"_000"+string(n)+".jpg")))
		}
	}
	testkit.OK(t, imaging.Save(imaging.New(300, 200, color.White), "album/ann/wall.png"))
	testkit.FFmpeg(t, "-loop", "1", "-t", "1", "-i", "album/bo/1.jpg", "-c:v", "mpeg4", "-q:v", "2", "album/bo/clip.mp4")
	succeeds(t, "import --out m --input-size 96x112 --std 128 "+testkit.Data(t, "models/mobilefacenet-casia.pt"))
	return detector + " --set data.max_unreadable=0.3"
}

func TestFromRawFilesToAName(t *testing.T) {
	detector := inAlbum(t)
	stdout, _ := run(t, 2, "verify m album/bo/1.jpg album/bo/2.jpg"+detector)
	testkit.Contains(t, stdout, "score 0.", "gridface calibrate")
	succeeds(t, "gallery add g --model m --name =Bo album/bo/2.jpg"+detector)
	succeeds(t, "identify m album/bo/1.jpg --gallery g"+detector, "uncalibrated", "=Bo 0.")

	var people strings.Builder
	for _, entry := range testkit.Must(os.ReadDir(testkit.Data(t, "lfw/images")))[:80] {
		people.WriteString(entry.Name() + "\n")
	}
	testkit.Write(t, "people.txt", people.String())
	succeeds(t, "calibrate m --people people.txt --data "+testkit.Data(t, "lfw/images")+detector)
	succeeds(t, "verify m album/bo/clip.mp4 album/bo"+detector, "same: score", "FAR 0.001")
	run(t, 1, "verify m album/bo/clip.mp4 album/cy/2.jpg"+detector)
	stdout, _ = run(t, 2, "verify m album/ann/wall.png album/ann/wall.png --json"+detector)
	testkit.Contains(t, stdout, `"verdict": "no face"`)

	testkit.Write(t, "broken.jpg", "?")
	rows := testkit.Must(csv.NewReader(strings.NewReader(succeeds(t,
		"identify m album/bo/clip.mp4 album/ann/wall.png broken.jpg album/cy/2.jpg --gallery g --csv"+detector, "skipped broken.jpg"))).ReadAll())
	for i, want := range []string{"known '=Bo", "no face ", "unreadable ", "unknown "} {
		if got := strings.Join(rows[i+1][1:3], " "); got != want {
			t.Errorf("row %d has %q, want %q", i+1, got, want)
		}
	}
	succeeds(t, "identify m album/bo/2.jpg --gallery g --draw named.png"+detector, "known")
	testkit.Must(imaging.Open("named.png"))

	succeeds(t, "import --out other --input-size 96x112 --bgr "+testkit.Data(t, "models/mobilefacenet-casia.pt"))
	fails(t, "identify other album/bo/2.jpg --gallery g"+detector, "another model")
	fails(t, "gallery add g --model m --name Ann album/ann/1.jpg album/ann/wall.png"+detector, "wall.png: no face")
	succeeds(t, "gallery remove g =Bo", "erased 1")
	if listed := succeeds(t, "gallery list g"); listed != "" {
		t.Errorf("the gallery still has %q", listed)
	}
}

func TestPointing04WhoseFacesLeaveTheFrame(t *testing.T) {
	people := testkit.Write(t, t.TempDir()+"/people.txt", "Person01\nPerson02\n")
	succeeds(t, "eval ../../testdata/v1/model.safetensors --protocol pointing04 --people "+people+" --data "+testkit.Data(t, "pointing04")+
		" --set "+testkit.Detector(t), "186 probes", "rank-1 at yaw 90°")
}

func TestRawFilesArePreparedOrDetectedOnce(t *testing.T) {
	detector := inAlbum(t)
	succeeds(t, "prepare album --out crops"+detector, "(0 done before)")
	testkit.Contains(t, read("crops/skipped.txt"), "album/ann/wall.png: no face")
	testkit.Contains(t, read("crops/landmarks.csv"), "./bo/clip.mp4/000000.jpg", "./cy/2.jpg")
	testkit.OK(t, os.Remove("crops/cy/2.jpg"))
	result := testkit.FromJSON[map[string]int](t, succeeds(t, "prepare album --out crops --json"+detector))
	if result["done_before"] != result["files"]-result["skipped"]-1 {
		t.Errorf("got %v", result)
	}
	fails(t, "prepare crops --out album"+detector, "--force")
	fails(t, "prepare album --out album/crops"+detector, "inside the input")
	succeeds(t, "train --data crops --out prepared --set detector.path=none"+tiny)

	succeeds(t, "embed m album/bo/clip.mp4 --out e.jsonl"+detector)
	testkit.Contains(t, read("e.jsonl"), `"path":"album/bo/clip.mp4#1"`)

	// A resumed run needs no detector for the photos that it has seen.
	for _, skipped := range append(strings.Split(strings.TrimSpace(read("crops/skipped.txt")), "\n"), "album/bo/clip.mp4") {
		path, _, _ := strings.Cut(skipped, ":")
		testkit.OK(t, os.Remove(path))
	}
	succeeds(t, "train --data album --out run"+tiny+detector)
	succeeds(t, "train --data album --out run --set detector.path=none"+tiny+"--set train.steps=10", "continuing from step 16")
}

func TestNoVerdictHasItsCause(t *testing.T) {
	detector := inAlbum(t)
	testkit.Write(t, "blurred.jpg", read(testkit.Data(t, "faults/tiny-blurred/blur6/0.jpg")))
	stdout, stderr := run(t, 2, "verify m album/bo/1.jpg blurred.jpg --json"+detector)
	testkit.Contains(t, stdout, `"verdict": "no verdict"`, "it is blurred")
	testkit.Contains(t, stderr, "no verdict: blurred.jpg")
	fails(t, "gallery add g --model m --name Bo album/bo/1.jpg blurred.jpg"+detector, "blurred.jpg", "too poor")
	succeeds(t, "gallery add g --model m --name Bo album/bo/1.jpg album/bo/1.jpg"+detector, "enrolled 1 vectors", "1 were duplicates")
	succeeds(t, "identify m blurred.jpg --gallery g --csv"+detector, "blurred.jpg,no verdict,", "it is blurred")
	fails(t, "eval m --data album --aligned"+detector, "--aligned does not fit")
	fails(t, "eval m --protocol bin --data "+testkit.Data(t, "protocols/small_lfw.bin"), "all 10 listed pairs are genuine")
}
