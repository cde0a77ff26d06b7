package train

import (
	"testing"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/eval/protocol"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
)

func TestARectifierHelpsOnMisalignedStrangers(t *testing.T) {
	const plain = "validation.share=0 train.batch=32 augment.contrast=0 augment.brightness=0 augment.colour=0 "
	root, strangers := faces(t, 60, 4), t.TempDir()
	testkit.OK(t, synthetic.Write(strangers, 60, 4, 1))
	errorRate := func(job Job) float64 {
		m := testkit.Must(model.Open(mustRun(t, job).Model, job.Runtime))
		defer m.Close()
		test := eval.Test{Model: m, Loader: load.New(m.Input, load.Alignment{}, 0), LandmarkNoise: 0.25}
		return testkit.Must(test.Run(t.Context(), protocol.AllPairs(testkit.Must(data.FindPeople(strangers, "", nil)))))[0].EER
	}

	alone := newJob(t, root, "", plain+"rectifier.grid=0 train.steps=80 train.learning_rate=0.003 augment.landmark_noise=0.02", nil)
	without := errorRate(alone)
	base := testkit.Must(model.Read(alone.Folder))
	with := errorRate(newJob(t, root, "", plain+"train.freeze=backbone train.steps=300 augment.landmark_noise=0.25", base))
	t.Logf("the equal error rate goes from %.3f to %.3f", without, with)
	if with > 0.8*without {
		t.Error("the rectifier removes less than a fifth of the errors")
	}
}
