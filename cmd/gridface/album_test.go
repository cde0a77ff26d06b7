package main

import (
	"encoding/csv"
	"fmt"
	"image"
	"image/color"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
)

// inCalibratedAlbum adds a photo of two of the people, and gives the model a threshold.
func inCalibratedAlbum(t *testing.T) (flags string) {
	flags = inAlbum(t)
	file := testkit.Must(model.Read("m"))
	file.Card.Threshold = &model.Threshold{Score: 0.42, FAR: 1e-3, Tail: []model.Cut{{FAR: 0.1, Score: 0.18}, {FAR: 1e-3, Score: 0.42}}}
	testkit.OK(t, file.Write("m"))
	both := imaging.Paste(imaging.New(500, 250, color.Black), testkit.Must(imaging.Open("album/bo/2.jpg")), image.Point{})
	testkit.OK(t, imaging.Save(imaging.Paste(both, testkit.Must(imaging.Open("album/cy/2.jpg")), image.Pt(250, 0)), "both.png"))
	return flags
}

func TestClusterSortsAnAlbumIntoFoldersToTrainOn(t *testing.T) {
	flags := inCalibratedAlbum(t)
	line := "cluster m album/bo album/cy album/ann/wall.png both.png --out people.csv --folders people" + flags
	succeeds(t, line, "1 files without a face")
	people := map[string][]string{}
	for _, row := range testkit.Must(csv.NewReader(strings.NewReader(read("people.csv"))).ReadAll()) {
		people[row[0]] = append(people[row[0]], row[1])
	}
	bo, cy := people["album/bo/2.jpg"][0], people["album/cy/2.jpg"][0]
	if bo == cy || people["album/bo/clip.mp4"][0] != bo || people["album/bo/3.jpg"][0] != bo || people["album/cy/3.jpg"][0] != cy {
		t.Errorf("got %v", people)
	}
	testkit.Contains(t, fmt.Sprint(people["both.png"]), bo, cy)
	if crops := testkit.Must(filepath.Glob("people/" + bo + "/*/*.jpg")); len(crops) < 2 {
		t.Errorf("the video gave %v", crops)
	}
	succeeds(t, "train --data people --out run --set detector.path=none"+tiny)
	fails(t, line+" --force", "people exists")
}

func TestEmbedTakesAllFaces(t *testing.T) {
	flags := inCalibratedAlbum(t)
	succeeds(t, "embed m both.png album/ann/wall.png album/bo/clip.mp4 --all-faces --out v.npy"+flags, "1 without a face")
	names := strings.Fields(read("v.npy.paths.txt"))
	testkit.Contains(t, fmt.Sprint(names), "both.png#1", "both.png#2", "album/bo/clip.mp4#1")
	testkit.Contains(t, read("v.npy")[:128], fmt.Sprintf("'shape': (%d, 128)", len(names)))
	succeeds(t, "embed m both.png album/bo/clip.mp4 --all-faces --out v.jsonl"+flags)
	testkit.Contains(t, read("v.jsonl"), `"path":"both.png#2","box":{"x":`, `"times":[[0,0.8]]`)
}

func TestIdentifyGivesAPersonOneRowAndDrawsTheVideo(t *testing.T) {
	flags := inCalibratedAlbum(t)
	shot := func(photo, seconds string) []string {
		return []string{"-loop", "1", "-t", seconds, "-i", "album/" + photo + ".jpg"}
	}
	testkit.FFmpeg(t, append(append(append(shot("bo/1", "1"), shot("cy/2", "3")...), shot("bo/2", "1")...), "-filter_complex", "concat=3", "-c:v", "mpeg4", "-q:v", "2", "film.mp4")...)
	succeeds(t, "gallery add g --model m --name Bo album/bo/3.jpg"+flags)
	rows := succeeds(t, "identify m film.mp4 --gallery g --csv --draw named.mp4"+flags, "0.0 to 0.8; 4.0 to 4.8")
	if strings.Count(rows, ",known,Bo,") != 1 {
		t.Error(rows)
	}
	testkit.FFmpeg(t, "-i", "named.mp4", "-ss", "4.5", "-frames:v", "1", "frame.png")
	frame, green := imaging.Clone(testkit.Must(imaging.Open("frame.png"))), 0
	for i := 0; i < len(frame.Pix); i += 4 {
		if frame.Pix[i] < 40 && frame.Pix[i+1] > 110 && frame.Pix[i+2] < 110 {
			green++
		}
	}
	if green < 200 {
		t.Errorf("%d pixels have the colour of a known person", green)
	}
	fails(t, "identify m film.mp4 --gallery g --draw named.png"+flags, ".mp4")
}

func TestAGalleryServesAFineTunedModelWhoseVectorsHaveStayed(t *testing.T) {
	inWorkshop(t)
	succeeds(t, "train --data faces --out base --set rectifier.grid=0"+tiny)
	succeeds(t, "gallery add g --model base --aligned --name Ann others/synthetic-1-1/1.jpg")
	const identify = " others/synthetic-1-1/1.jpg --aligned --gallery g"
	succeeds(t, "finetune base --recipe adapt --data others --out near --set validation.share=0 --set train.learning_rate=1e-6"+tiny, "galleries work")
	succeeds(t, "identify near"+identify, "Ann")
	succeeds(t, "finetune base --data others --out far --set validation.share=0 --set train.learning_rate=0.05"+tiny, "enrolled again")
	fails(t, "identify far"+identify, "another model")
}

func TestAStudentLearnsFromPhotosWithoutLabels(t *testing.T) {
	inWorkshop(t)
	succeeds(t, "train --data faces --out teacher --set rectifier.grid=0 --set backbone.features=24"+tiny+"--set input.width=40 --set input.height=40")
	for i, photo := range testkit.Must(filepath.Glob("others/*/*.jpg")) {
		testkit.OK(t, os.Rename(photo, fmt.Sprintf("others/%d.jpg", i)))
	}
	const student = "train --teacher teacher --data others --out student --set rectifier.grid=0 --set train.log_every=10"
	succeeds(t, student+tiny+"--set train.steps=40", "training on 48 photos")
	var losses []float64
	for line := range strings.Lines(read("student/metrics.jsonl")) {
		losses = append(losses, testkit.FromJSON[struct{ Loss float64 }](t, line).Loss)
	}
	if losses[3] > losses[0]/2 {
		t.Errorf("the losses are %v", losses)
	}
	succeeds(t, "info student", "24 values")
	fails(t, "train --data faces --out none --set loss.name=distil"+tiny, "needs --teacher")
	fails(t, "train --teacher teacher --data faces --out none --recipe small"+tiny, "no stage learns from the teacher")
}
