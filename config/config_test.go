package config_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/testkit"
)

func TestLaterSourcesWin(t *testing.T) {
	file := testkit.Write(t, filepath.Join(t.TempDir(), "c.yaml"), "\ufeffTrain:\r\n  steps: 1\r\n  batch: 8\r\n  warmup: 0.5\r\naugment:\r\n")
	t.Setenv("GRIDFACE_TRAIN_STEPS", "2")
	t.Setenv("GRIDFACE_TRAIN_BATCH", "16")
	t.Setenv("GRIDFACE_HOME", "is the user's own")
	c := testkit.Must(config.Load(config.Sources{Recipe: "gridface-paper", File: file, Set: []string{"train.steps=3e2", "train.freeze=[rectifier, backbone]"}})).Train
	if c.Steps != 300 || c.Batch != 16 || c.Warmup != 0.5 || c.Optimizer != "sgd" || c.Momentum != 0.9 || !slices.Equal(c.Freeze, []string{"rectifier", "backbone"}) {
		t.Errorf("got %+v", c)
	}
}

func TestEveryRecipeLoadsForTrainingAndFineTuning(t *testing.T) {
	for _, recipe := range config.Recipes() {
		fresh := testkit.Must(config.Load(config.Sources{Recipe: recipe}))
		tuned := testkit.Must(config.Load(config.Sources{Recipe: recipe, Base: &fresh.Architecture}))
		if fresh.Rectifier.Grid == 0 { // the rest of it is for one that may be added
			fresh.Rectifier = tuned.Rectifier
		}
		if tuned.Architecture != fresh.Architecture || tuned.Train.Epochs >= fresh.Train.Epochs && recipe == "small" {
			t.Errorf("%s: fine-tuning has %+v", recipe, tuned)
		}
	}
}

func TestEverySettingHasADefault(t *testing.T) {
	for key := range config.Flatten(testkit.Must(config.Defaults())) {
		t.Run(key, func(t *testing.T) {
			_, err := config.Load(config.Sources{Set: []string{key + "z=1"}})
			testkit.Fails(t, err, "did you mean "+key+"?")
		})
	}
}

func TestFineTuningAddsOnlyWhatIsAskedFor(t *testing.T) {
	base := testkit.Must(config.Load(config.Sources{Set: []string{"rectifier.grid=0", "backbone.name=deepid"}})).Architecture
	c := testkit.Must(config.Load(config.Sources{Base: &base, Recipe: "video"}))
	if c.Rectifier.Grid != 0 || c.Backbone.Name != "deepid" || c.Aggregator.Name != "adaptive" {
		t.Errorf("got %+v", c.Architecture)
	}
}

func TestWrongSettingsNameTheRemedy(t *testing.T) {
	for set, phrase := range map[string]string{
		"steps=5":                    "did you mean train.steps?",
		"train.steps":                "key=value",
		"train.steps=1.5":            "whole number",
		"train.steps=":               "must be a number",
		"train.learning_rate=0,1":    "must be a number",
		"train.learning_rate=nan":    "must be a number",
		"train.batch=2":              "train.batch is 2, but must be at least 4",
		"stages.sets.optimizer=lion": "stages.sets.optimizer is lion, but must be one of: muon adamw sgd",
		"rectifier.grid=5":           "must divide",
		"input.width=8":              "input.width is 8",
		"sets.min_frames=99":         "at most sets.max_frames",
	} {
		_, err := config.Load(config.Sources{Set: []string{set}})
		testkit.Fails(t, err, phrase)
	}
	_, err := config.Load(config.Sources{Recipe: "huge"})
	testkit.Fails(t, err, "gridface-paper")
	t.Setenv("GRIDFACE_TRAIN_STEP", "1")
	_, err = config.Load(config.Sources{})
	testkit.Fails(t, err, "did you mean GRIDFACE_TRAIN_STEPS?")
}

func TestLevelsAreOneNumberOrThree(t *testing.T) {
	want := config.Levels{1, 2.5, 3}
	file := testkit.Write(t, filepath.Join(t.TempDir(), "c.yaml"), "backbone: {mean: [1, 2.5, 3]}")
	for _, sources := range []config.Sources{{Set: []string{"backbone.mean=1,2.5,3"}}, {Set: []string{"backbone.mean=(1, 2.5, 3)"}}, {File: file}} {
		settings := testkit.Must(config.Load(sources))
		inherited := testkit.Must(config.Load(config.Sources{Base: &settings.Architecture}))
		if inherited.Backbone.Mean != want || inherited.Backbone.Std != config.Grey(127.5) {
			t.Errorf("%v gives %+v", sources, inherited.Backbone)
		}
	}
	for value, phrase := range map[string]string{"1,2": "or three", "1,0,1": "above 0", "nan": "backbone.std"} {
		_, err := config.Load(config.Sources{Set: []string{"backbone.std=" + value}})
		testkit.Fails(t, err, phrase)
	}
}
