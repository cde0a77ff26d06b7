package train

import (
	"bytes"
	"context"
	"errors"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
	"github.com/gridface/gridface/train/rundir"
)

func init() { logrus.SetLevel(logrus.ErrorLevel) }

const tiny = "input.width=32 input.height=32 rectifier.grid=2 train.batch=16 train.steps=6 precision=fp32 validation.every=2 " +
	"sets.max_frames=4 sets.min_frames=2 stages.sets.batch=24 stages.aggregator.batch=48 stages.mapping.batch=48 aggregator.hidden=16 "

func faces(t *testing.T, people, photos int) string {
	root := t.TempDir()
	testkit.OK(t, synthetic.Write(root, people, photos, 0))
	return root
}

func newJob(t *testing.T, root, recipe, set string, base *model.File) Job {
	t.Helper()
	sources := config.Sources{Recipe: recipe, Set: strings.Fields(tiny + set)}
	if base != nil {
		sources.Base = &base.Card.Architecture
	}
	c := testkit.Must(config.Load(sources))
	return Job{
		Settings: c, Runtime: model.Runtime{Device: tensortest.Device, Graphs: true}, Base: base, Folder: filepath.Join(t.TempDir(), "run [1]"),
		People: testkit.Must(data.IndexPeople(root, "", nil)), Loader: load.New(c.Input, load.Alignment{}, 1<<30),
	}
}

func mustRun(t *testing.T, job Job) *Result {
	t.Helper()
	before := tensor.Live()
	result, err := job.Run(t.Context())
	if testkit.OK(t, err); tensor.Live() != before {
		t.Errorf("%d tensors leaked", tensor.Live()-before)
	}
	return result
}

// onSteps calls back after each training step.
type onSteps func()

func (f onSteps) Advance(_, _ int) { f() }
func (onSteps) Note(string)        {}
func (onSteps) Close()             {}

func (f onSteps) display(task string, _, _ int) progress.Bar {
	if !slices.Contains(kinds.Names(), task) {
		return onSteps(func() {})
	}
	return f
}

func TestItLearns(t *testing.T) {
	job := newJob(t, faces(t, 70, 5), "", "train.steps=120 train.batch=32 validation.share=0.3 validation.every=40 train.learning_rate=0.003 augment.landmark_noise=0.03 rectifier.grid=0 "+
		"augment.contrast=0 augment.brightness=0 augment.colour=0", nil)
	untrained := testkit.Must(model.New(model.Card{Architecture: job.Settings.Architecture}, nil, job.Runtime, 0))
	defer untrained.Close()
	job.Base = testkit.Must(untrained.Snapshot())
	if result := mustRun(t, job); result.Validation.Value < result.Before.Value+0.07 || result.Threshold == nil {
		t.Errorf("from %v to %v, with threshold %v", result.Before, result.Validation, result.Threshold)
	}
}

func TestEveryStageRunsInMixedPrecision(t *testing.T) {
	job := newJob(t, faces(t, 4, 4), "video", "train.steps=2 train.batch=8 loss.prior=0.1 loss.name=arcface stages.prior.batch=4 stages.sets.batch=8", nil)
	if job.Runtime.Mixed = true; mustRun(t, job).Steps != 8 {
		t.Error("a stage was left out")
	}
}

func TestInterruptedRunsEndBitIdentical(t *testing.T) {
	root := faces(t, 14, 4)
	for _, recipe := range [][2]string{
		{"small", "loss.prior=0.1 loss.name=adaface loss.sample=0.5 train.chunk=8 train.stages=prior,photos"},
		{"small", "train.optimizer=sgd train.schedule=plateau train.patience=1 loss.name=triplet data.cache_mb=1"},
		{"video", "train.steps=4"},
		{"iagg-paper", "rectifier.grid=0 train.steps=4 stages.mapping.length=1 stages.sets.length=1"},
	} {
		whole, broken := newJob(t, root, recipe[0], recipe[1], nil), newJob(t, root, recipe[0], recipe[1], nil)
		want, stops := mustRun(t, whole), 0
		for {
			ctx, cancel := context.WithCancel(t.Context())
			steps := 0
			broken.Progress = onSteps(func() {
				if steps++; steps == 1+stops%3 {
					cancel()
				}
			}).display
			got, err := broken.Run(ctx)
			if cancel(); errors.Is(err, ErrInterrupted) {
				stops++
				continue
			}
			testkit.OK(t, err)
			identical := bytes.Equal(testkit.Must(os.ReadFile(got.Model)), testkit.Must(os.ReadFile(want.Model)))
			if stops < 3 || got.Steps != want.Steps || tensortest.Repeatable && !identical {
				t.Errorf("%v differs after %d stops", recipe, stops)
			}
			break
		}
		if kept := rundir.At(broken.Folder).Checkpoints(); len(kept) != 2 {
			t.Errorf("kept %v", kept)
		}
	}
}

func TestContinuingChecksThatItIsTheSameRun(t *testing.T) {
	root := faces(t, 14, 4)
	first := newJob(t, root, "", "", nil)
	mustRun(t, first)
	again := func(set string, force bool) (*Result, error) {
		job := newJob(t, root, "", set, nil)
		job.Folder, job.Force = first.Folder, force
		return job.Run(t.Context())
	}
	if !testkit.Must(again("train.log_every=3", false)).AlreadyFinished {
		t.Error("a finished run trained again")
	}
	if longer := testkit.Must(again("train.steps=9", false)); longer.AlreadyFinished || longer.Steps != 6+9 {
		t.Errorf("more steps gave %+v", longer)
	}
	_, err := again("train.steps=3", false)
	testkit.Fails(t, err, "already taken 9 steps")
	_, err = again("seed=4", false)
	testkit.Fails(t, err, "seed was 0 and is now 4", "--force")

	testkit.OK(t, os.Remove(filepath.Join(root, "synthetic-0-3/2.jpg")))
	_, err = again("train.steps=9", false)
	testkit.Fails(t, err, `"synthetic-0-3" had 4 photos`, "now has 3 photos")

	notes := testkit.Write(t, filepath.Join(first.Folder, "notes.txt"), "the user's own")
	if testkit.Must(again("", true)).Steps != 6+6 || string(testkit.Must(os.ReadFile(notes))) != "the user's own" {
		t.Error("--force did not start afresh, or took more than the run's files")
	}
	testkit.OK(t, os.RemoveAll(filepath.Join(first.Folder, rundir.CheckpointsName)))
	_, err = again("", false)
	testkit.Fails(t, err, "model.safetensors exists", "--force")

	holder := testkit.Must(rundir.Open(first.Folder, true))
	_, err = again("", true)
	testkit.Fails(t, err, "another run is using")
	testkit.OK(t, holder.Close())
}

func TestDivergenceIsDiagnosedAndKeepsAModel(t *testing.T) {
	root := faces(t, 14, 4)
	base := testkit.Must(model.Read(mustRun(t, newJob(t, root, "", "", nil)).Model))
	// Where a wild rate takes a warp depends on the machine's rounding, so this one starts at a tenth of the face.
	shrunk := *base
	shrunk.Arrays = maps.Clone(base.Arrays)
	shrunk.Arrays["rectifier.shared.bias"] = tensor.FloatArray([]float32{-9, 0, 0, 0, -9, 0, 0, 0}, 8)
	for phrase, job := range map[string]Job{
		"not finite":             newJob(t, root, "", "train.optimizer=sgd train.learning_rate=1e30 train.steps=70", base),
		"the warp has collapsed": newJob(t, root, "", "train.rates.rectifier=1e-3 loss.undo=0 loss.deformation=0 validation.every=99 train.steps=70", &shrunk),
	} {
		_, err := job.Run(t.Context())
		testkit.Fails(t, err, phrase, "The last good model is")
		kept := testkit.Must(model.Open(job.Folder, job.Runtime))
		testkit.Must(kept.FrameFeatures(make([]byte, kept.Input.Bytes()), false))
		kept.Close()
	}

	// Flat greys differ only by a factor, which a unit vector loses.
	for i, photo := range testkit.Must(data.FindPeople(root, "", nil)).Photos() {
		var flat bytes.Buffer
		testkit.OK(t, png.Encode(&flat, media.ToImage(bytes.Repeat([]byte{byte(80 + 3*i)}, 32*32*3), 32, 32)))
		testkit.Write(t, photo.Path, flat.String())
	}
	_, err := newJob(t, root, "gridface-paper", "backbone.name=deepid rectifier.grid=0", nil).Run(t.Context())
	testkit.Fails(t, err, "the embeddings have collapsed")
}

func TestBadDataIsListedOrRefused(t *testing.T) {
	root := faces(t, 14, 4)
	broken := testkit.Write(t, filepath.Join(root, "synthetic-0-1/broken.jpg"), "not an image")
	job := newJob(t, root, "", "", nil)
	if mustRun(t, job).Skipped != 1 {
		t.Error("the broken file was not counted")
	}
	testkit.Contains(t, string(testkit.Must(os.ReadFile(filepath.Join(job.Folder, rundir.SkippedName)))), broken, "not a JPEG")

	for _, name := range []string{"a", "b", "c", "d"} {
		testkit.Write(t, filepath.Join(root, "synthetic-0-2", name+".png"), "")
	}
	for phrase, job := range map[string]Job{
		"5 of 61 files are unreadable": newJob(t, root, "", "", nil),
		"at least 2 people":            newJob(t, faces(t, 9, 1), "", "", nil),
		"validation.share=0":           newJob(t, faces(t, 3, 2), "", "", nil),
		"nothing is left to train":     newJob(t, faces(t, 3, 4), "", "train.freeze=rectifier,backbone", nil),
	} {
		_, err := job.Run(t.Context())
		testkit.Fails(t, err, phrase)
	}
}

func TestFineTuning(t *testing.T) {
	base := testkit.Must(model.Read(mustRun(t, newJob(t, faces(t, 14, 4), "", "rectifier.grid=0 loss.name=cosface", nil)).Model))
	few := t.TempDir()
	testkit.OK(t, synthetic.Write(few, 3, 6, 1))

	// Without validation the last weights are kept, so every module that learns must differ.
	tuned := testkit.Must(model.Read(mustRun(t, newJob(t, few, "video", "train.freeze=backbone validation.share=0", base)).Model))
	if !reflect.DeepEqual(model.Below("backbone.", tuned.Arrays), model.Below("backbone.", base.Arrays)) {
		t.Error("the frozen backbone changed")
	}
	for _, name := range []string{"rectifier.local.weight", "aggregator.quality.3.weight"} {
		if len(bytes.Trim(tuned.Arrays[name].Bytes, "\x00")) == 0 {
			t.Errorf("%s did not learn", name)
		}
	}

	if added := mustRun(t, newJob(t, few, "", "train.freeze=backbone", base)); added.PhotosBefore == nil || added.Photos == nil {
		t.Errorf("an added rectifier is not scored: %+v", added)
	}
	harmful := mustRun(t, newJob(t, few, "", "rectifier.grid=0 loss.name=arcface train.learning_rate=0.3", base))
	if harmful.Photos.Value < harmful.PhotosBefore.Value {
		t.Errorf("it went from %v to %v", harmful.PhotosBefore, harmful.Photos)
	}

	_, err := newJob(t, few, "", "backbone.features=64", base).Run(t.Context())
	testkit.Fails(t, err, "backbone.features was 128")
	onto := newJob(t, few, "", "", base)
	onto.Folder, onto.Force = filepath.Dir(base.Path), true
	_, err = onto.Run(t.Context())
	testkit.Fails(t, err, "would replace")
}

func TestLengthAndBatchFollowTheData(t *testing.T) {
	for photos, want := range map[int][3]int{400: {32, 1500, 500}, 9000: {128, 1500, 1125}, 1_000_000: {512, 31250, 31250}} {
		stages := testkit.Must(planStages(testkit.Must(config.Defaults()), photos))
		if got := [3]int{stages[1].batch, stages[0].steps, stages[1].steps}; got != want {
			t.Errorf("%d photos give the batch and steps %v", photos, got)
		}
	}
	if stages := testkit.Must(planStages(testkit.Must(config.Load(config.Sources{Set: []string{"loss.undo=0"}})), 400)); len(stages) != 1 || !stages[0].learns(model.Rectifier) {
		t.Errorf("without the undo loss the rectifier must learn with the backbone: %+v", stages)
	}
}

func TestTurningNeedsLandmarks(t *testing.T) {
	root := faces(t, 14, 4)
	if crops := testkit.Must(model.Read(mustRun(t, newJob(t, root, "", "rectifier.grid=4", nil)).Model)); crops.Card.Rectifier.Turn != 0 {
		t.Error("a model of ready crops claims to turn heads")
	}
	job := newJob(t, root, "", "rectifier.grid=4", nil)
	for _, person := range job.People {
		for i := range person.Photos {
			person.Photos[i].Landmarks = new(align.Template(config.Input{Width: 112, Height: 112}))
		}
	}
	base := testkit.Must(model.Read(mustRun(t, job).Model))
	tuned := testkit.Must(model.Read(mustRun(t, newJob(t, root, "", "rectifier.grid=4 validation.share=0", base)).Model))
	if tuned.Card.Rectifier.Turn != 1 || !reflect.DeepEqual(model.Below("rectifier.", tuned.Arrays), model.Below("rectifier.", base.Arrays)) {
		t.Error("ready crops changed a rectifier that turns heads")
	}
}

func TestTensorBoardReadsTheEvents(t *testing.T) {
	job := newJob(t, faces(t, 14, 4), "", "train.stages=photos", nil)
	mustRun(t, job)
	job.Settings.Train.Steps = 10
	mustRun(t, job)
	lines, err := rundir.At(job.Folder).Metrics()
	testkit.OK(t, err)
	var got, want []float64
	for _, line := range lines {
		want = append(want, float64(line.Step), line.Loss)
	}
	for _, event := range testkit.FromJSON[map[string][][]float64](t, testkit.Peer(t, "readers.py", "events", job.Folder))["photos/loss"] {
		got = append(got, event...)
	}
	if testkit.Near(t, got, want, 1e-5); len(lines) != 5 {
		t.Errorf("got %d lines", len(lines))
	}
}

func TestSettingsAreCheckedAgainstTheTables(t *testing.T) {
	for key, choice := range map[string]string{
		"backbone.name": "deepid", "aggregator.name": "adaptive", "loss.name": "arcface", "stages.sets.loss": "triplet", "train.stages": "mapping",
	} {
		_, err := config.Load(config.Sources{Set: []string{key + "=other"}})
		testkit.Fails(t, err, key, "is other, but must be one of", choice)
	}
}
