package train

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/train/rundir"
)

func strangers(t *testing.T, people int, seed uint64) string {
	root := t.TempDir()
	testkit.OK(t, synthetic.Write(root, people, 5, seed))
	return root
}

func calibratedBase(t *testing.T) *model.File {
	base := testkit.Must(model.Read(mustRun(t, newJob(t, faces(t, 14, 4), "", "rectifier.grid=0", nil)).Model))
	base.Card.Threshold = &model.Threshold{Score: 0.7, FAR: 1e-3}
	return base
}

func TestAFineTuningWithoutAGainHandsTheBaseModelBack(t *testing.T) {
	base := calibratedBase(t)
	job := newJob(t, strangers(t, 15, 1), "", "rectifier.grid=0 train.learning_rate=1e-6", base)
	result := mustRun(t, job)
	kept := testkit.Must(model.Read(result.Model))
	if gain := result.Change.Gain; !result.Change.KeptBase || gain.Interval[0] > 0 || kept.Checksum() != base.Checksum() || kept.Card.Threshold.Score != 0.7 {
		t.Errorf("got %+v, with the gain %v", result.Change, gain)
	}
	if kept.TrainedOn.Count(job.People.Names()) > 0 {
		t.Error("the base model is said to know the new people")
	}
	testkit.Contains(t, string(testkit.Must(os.ReadFile(filepath.Join(job.Folder, "report.html")))), "Before and after", "beyond the noise")
}

func TestOnlyVectorsThatStayAreCompatibleAndBothKeepAThreshold(t *testing.T) {
	base, few := calibratedBase(t), strangers(t, 6, 1)
	for set, want := range map[string]bool{"train.learning_rate=1e-6 train.freeze=statistics": true, "train.learning_rate=0.05": false} {
		result := mustRun(t, newJob(t, few, "", "rectifier.grid=0 validation.share=0 "+set, base))
		card := testkit.Must(model.Read(result.Model)).Card
		if result.Change.Compatible != want || (card.Compatible != "") != want || !card.Threshold.IsCarried || card.Threshold.Score < 0.7 {
			t.Errorf("%s gives %+v, and the threshold %+v", set, result.Change, card.Threshold)
		}
	}
}

func TestOtherPeopleValidateInPlaceOfHeldOutOnes(t *testing.T) {
	job := newJob(t, faces(t, 14, 4), "", quick, nil)
	job.Validation = append(testkit.Must(data.IndexPeople(strangers(t, 11, 1), "", nil)), job.People[0])
	result := mustRun(t, job)
	if trainedOn := testkit.Must(model.Read(result.Model)).TrainedOn; trainedOn.Count(job.People.Names()) != 14 || result.Threshold.People != 11 {
		t.Errorf("got %+v", result.Threshold)
	}
	testkit.Contains(t, string(testkit.Must(os.ReadFile(filepath.Join(job.Folder, rundir.ValidationName)))), "synthetic-1-11")

	job.Validation = nil
	_, err := job.Run(t.Context())
	testkit.Fails(t, err, "(--validate) synthetic-1-1", "is gone")
	job.Validation, job.Force = job.People, true
	_, err = job.Run(t.Context())
	testkit.Fails(t, err, "--validate needs 2 people", "has 0 of 14")
}

func TestAnAggregatorBelowTheMeanOfItsFramesSaysSo(t *testing.T) {
	result := mustRun(t, newJob(t, faces(t, 30, 4), "iagg-paper", "rectifier.grid=0 validation.share=0.4 train.steps=2", nil))
	if result.MeanPooling.Value <= result.Validation.Value || len(result.Warnings) == 0 {
		t.Fatalf("got %+v", result)
	}
	testkit.Contains(t, result.Warnings[len(result.Warnings)-1], "WORSE than the mean")
}
