package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
	"github.com/gridface/gridface/train/rundir"
)

// quick trains in a fraction of a second.
const quick = " --device cpu --set input.width=32 --set input.height=32 --set backbone.name=deepid --set rectifier.grid=0 --set train.batch=8 --set train.steps=2 "

var testdata = testkit.Must(filepath.Abs("../../testdata"))

// amongFilesOf moves to a copy of the files that a released version wrote.
func amongFilesOf(t *testing.T, version string) {
	t.Chdir(t.TempDir())
	testkit.OK(t, os.CopyFS(".", os.DirFS(filepath.Join(testdata, version))))
}

// contents maps each plain file in and below a folder to what it holds.
func contents(t *testing.T, folder string) map[string]string {
	files := map[string]string{}
	testkit.OK(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[path] = read(path)
		}
		return err
	}))
	return files
}

func TestNoOutputIsAnInput(t *testing.T) {
	amongFilesOf(t, "v2")
	succeeds(t, "export model.safetensors --out in.pt")
	testkit.Write(t, "settings.onnx", "seed: 1")
	testkit.Write(t, "settings.csv", "seed: 1")
	testkit.OK(t, os.Symlink(".", "here"))
	testkit.OK(t, os.Symlink("model.safetensors", "soft.pt"))
	testkit.OK(t, os.Link("faces/synthetic-0-2/1.png", "hard.png"))
	before := contents(t, ".")
	for _, line := range []string{
		"import in.pt --out in.pt",
		"import in.pt --out here/faces/../in.pt",
		"export model.safetensors --out soft.pt",
		"export model.safetensors --config settings.onnx --out settings.onnx",
		"rectify model.safetensors faces --out faces/synthetic-0-1/1.png",
		"identify model.safetensors hard.png --gallery gallery.db --draw faces/synthetic-0-2/1.png",
		"embed model.safetensors faces --config settings.csv --out here/settings.csv",
		"rectify model.safetensors here/faces --out hard.png",
		"train --data faces --people run/validation.txt --out here/run",
		"finetune run/checkpoints/step-000000012.safetensors --data faces --out run",
	} {
		fails(t, line+" --force", "would replace the input")
	}
	if !maps.Equal(contents(t, "."), before) {
		t.Error("a refused command changed a file")
	}
	// A result may lie among the inputs.
	succeeds(t, "embed model.safetensors faces --out faces/all.npy")
	succeeds(t, "embed model.safetensors faces --out faces/all.npy --force")
}

func TestWritersOfARunsFilesTakeItsLock(t *testing.T) {
	amongFilesOf(t, "v2")
	succeeds(t, "export model.safetensors --out in.pt")
	testkit.OK(t, os.Symlink("run/checkpoints", "saved"))
	lock := testkit.Must(rundir.LockRunOf("run/model.safetensors"))
	fails(t, "import in.pt --out run/model.safetensors", "another run is using")
	fails(t, "import in.pt --out saved/step-000000012.safetensors --force", "another run is using")
	fails(t, "calibrate run --data faces", "another run is using")
	fails(t, "eval model.safetensors --data faces --report run", "another run is using")
	fails(t, "train --data faces --out run", "another run is using")
	succeeds(t, "export saved/step-000000012.safetensors --out run/now.pt")
	testkit.OK(t, lock.Close())
	succeeds(t, "train --data faces --out run")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAResultThatCannotBePrintedIsAnError(t *testing.T) {
	amongFilesOf(t, "v2")
	for _, line := range []string{"info model.safetensors", "config", "config --json", "gallery list gallery.db", "eval model.safetensors --data faces", "--help", "--version"} {
		var log bytes.Buffer
		if code := execute(t.Context(), strings.Fields(line), fullDisk{}, &log); code != 2 || !strings.Contains(log.String(), "no space") {
			t.Errorf("%s: exit code %d, with %q", line, code, &log)
		}
	}
}

func TestFacesVectorsAndNamesArePrivate(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	inWorkshop(t)
	testkit.OK(t, os.MkdirAll("made/crops", 0o700))
	testkit.OK(t, os.Chmod("made/crops", 0o755))
	succeeds(t, "prepare others --out made/crops")
	succeeds(t, "train --data faces --out made/run"+quick)
	succeeds(t, "eval made/run --data others --report made/report")
	succeeds(t, "embed made/run others --out made/vectors/all.npy")
	succeeds(t, "export made/run --out made/model.pt")
	testkit.OK(t, filepath.Walk("made", func(path string, info fs.FileInfo, err error) error {
		isShared := strings.HasSuffix(path, "model.safetensors") || strings.HasSuffix(path, ".pt") || strings.Contains(path, "metrics") || strings.Contains(path, "events")
		if err == nil && isShared != (info.Mode().Perm()&0o077 != 0) {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

// wantNoTraceOf looks for a name, and for its hash.
func wantNoTraceOf(t *testing.T, name, path string) {
	t.Helper()
	hash := sha256.Sum256([]byte(name))
	for _, trace := range []string{name, string(hash[:8]), base64.StdEncoding.EncodeToString(hash[:6]), "trained_on"} {
		if strings.Contains(read(path), trace) {
			t.Errorf("%s holds %q", path, trace)
		}
	}
}

func TestTrainingPeopleStayWithTheRun(t *testing.T) {
	inWorkshop(t)
	succeeds(t, "synth --out third --people 3 --photos 4 --seed 2")
	succeeds(t, "train --data faces --out first --set validation.share=0"+quick)
	succeeds(t, "finetune first/checkpoints/step-000000002.safetensors --data others --out second --set validation.share=0"+quick)
	succeeds(t, "finetune second --data third --out last"+quick)
	testkit.OK(t, os.RemoveAll("first"))
	testkit.OK(t, os.Symlink("last/model.safetensors", "link"))
	for _, m := range []string{"last", "last/model.safetensors", "last/checkpoints/step-000000002.safetensors", "link"} {
		succeeds(t, "eval "+m+" --data faces", "14 of these people")
		fails(t, "calibrate "+m+" --data others --far 1e-2", "12 of these people")
	}
	wantNoTraceOf(t, "synthetic-0-1", "last/model.safetensors")
	succeeds(t, "eval "+testkit.Write(t, "passed-on", read("last/model.safetensors"))+" --data faces")
}

func TestReleasedModelsGiveUpTheirPeopleAndStayGuarded(t *testing.T) {
	amongFilesOf(t, "v2")
	succeeds(t, "synth --out others --people 20 --photos 2 --seed 1")
	succeeds(t, "eval model.safetensors --data faces", "8 of these people")
	succeeds(t, "export model.safetensors --out model.pt")
	succeeds(t, "finetune model.safetensors --data others --out tuned --set train.steps=2")
	succeeds(t, "calibrate model.safetensors --data others --far 1e-2")
	for _, path := range []string{"model.pt", "tuned/model.safetensors", "model.safetensors"} {
		wantNoTraceOf(t, "synthetic-0-1", path)
	}
	succeeds(t, "eval tuned --data faces", "8 of these people")
	succeeds(t, "eval model.safetensors --data faces", "8 of these people")
	succeeds(t, "identify model.safetensors faces/synthetic-0-1/1.png --gallery gallery.db --matches 1", "Ann")
	succeeds(t, "finetune model.safetensors --data others --out tuned", "already finished")
}

func TestNamesOfClassesStayWithTheRun(t *testing.T) {
	inWorkshop(t)
	testkit.OK(t, os.Rename("others", "faces/unknown"))
	testkit.OK(t, data.MarkCrops("faces"))
	succeeds(t, "train --data faces --out run --set loss.name=softmax"+quick)
	wantNoTraceOf(t, "synthetic-0-1", "run/model.safetensors")
	succeeds(t, "info run --json", "synthetic-0-1")
	succeeds(t, "info "+testkit.Write(t, "passed-on", read("run/model.safetensors")), "classes:    15")
	// A gallery knows the model with or without the names.
	identity := func(path string) string {
		m := testkit.Must(model.Open(path, model.Runtime{Device: tensor.CPU}))
		defer m.Close()
		return testkit.Must(m.Identity())
	}
	if identity("run") != identity("passed-on") {
		t.Error("the model is another without its people")
	}
}

func TestReleasedRunsContinueWithThePlainCommand(t *testing.T) {
	amongFilesOf(t, "v1")
	succeeds(t, "train --data faces --out run", "continuing from step 4")
	succeeds(t, "train --data faces --out run --set train.steps=6", "stage photos: 6 steps of 8 images")

	// That release marked no folders, and skipped files that this one reads.
	amongFilesOf(t, "v2")
	testkit.OK(t, os.Remove("faces/"+data.CropsMarker))
	skipped := testkit.Write(t, "faces/synthetic-0-1/3.avif", read("faces/synthetic-0-1/1.png"))
	testkit.Write(t, "run/skipped.txt", skipped+": not a JPEG\n")
	fails(t, "train --data faces --out run --set seed=0", "seed was 7 and is now 0")
	fails(t, "train --data faces --out run --recipe large", "backbone.name was deepid")
	succeeds(t, "train --data faces --out run --set seed=7", "continuing from step 12", "stage backbone: 8 steps of 8 images", "validation:")
	succeeds(t, "train --data faces --out run", "already finished, after 16 steps")
}

func TestARunKnowsItsRecipe(t *testing.T) {
	inWorkshop(t)
	succeeds(t, "train --data faces --out run --recipe large --set backbone.features=8"+quick)
	succeeds(t, "train --data faces --out run --recipe Large", "already finished")
	fails(t, "train --data faces --out run --recipe small", "began with the recipe large")
	fails(t, "train --data faces --out run --config "+testkit.Write(t, "other.yaml", "loss: {name: cosface}"), "loss.name was arcface")
}
