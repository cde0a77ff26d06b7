package train

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/internal/report"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/train/rundir"
)

func TestChunksCoverTheBatchWithTwoImagesEach(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		lengths := rapid.SliceOfN(rapid.IntRange(1, 16), 2, 20).Draw(t, "lengths")
		whole := batch{lengths: lengths, labels: make([]int, len(lengths)), images: sum(lengths)}
		next := 0
		for _, chunk := range whole.chunks(rapid.IntRange(4, 64).Draw(t, "limit")) {
			if chunk.first != next || chunk.images < 2 {
				t.Fatalf("after %d sets comes %+v", next, chunk)
			}
			next += len(chunk.labels)
		}
		if next != len(lengths) {
			t.Fatalf("the chunks hold %d sets", next)
		}
	})
}

func TestThePapersAggregatorLearnsOneSetAtATime(t *testing.T) {
	job := newJob(t, faces(t, 14, 4), "iagg-paper", "train.steps=2 train.chunk=4 sets.min_frames=4 stages.mapping.length=1 stages.sets.length=1", nil)
	job.Settings.Rectifier.Grid = 0
	if result := mustRun(t, job); result.Steps != 6 || result.Validation == nil {
		t.Errorf("got %+v", result)
	}
}

func TestABatchBeyondTheMemoryIsRefusedWithAdvice(t *testing.T) {
	job := newJob(t, faces(t, 2, 4), "", "input.width=1024 input.height=1024 train.batch=65536 train.chunk=4", nil)
	_, err := job.Run(t.Context())
	testkit.Fails(t, err, "65536 images of 1024×1024", "Lower train.batch")
}

func TestAFailingReportLeavesTheRunFinished(t *testing.T) {
	job := newJob(t, faces(t, 14, 4), "", quick, nil)
	// The report reads the metrics, which this damages.
	job.Progress = onSteps(func() { testkit.Write(t, filepath.Join(job.Folder, rundir.MetricsName), "damaged\n") }).display
	mustRun(t, job)
	if _, err := os.Stat(filepath.Join(job.Folder, report.FileName)); err == nil || !mustRun(t, job).AlreadyFinished {
		t.Error("the report did not fail, or the run was not finished")
	}
}

func TestCheckpointsFollowTheClock(t *testing.T) {
	job := newJob(t, faces(t, 14, 4), "small", "train.stages=backbone train.steps=8 train.log_every=1 train.checkpoint_seconds=1 train.keep_checkpoints=9", nil)
	steps := 0
	job.Progress = onSteps(func() {
		if steps++; steps == 3 {
			time.Sleep(time.Second)
		}
	}).display
	mustRun(t, job)
	if kept := rundir.At(job.Folder).Checkpoints(); len(kept) < 3 {
		t.Errorf("there is no checkpoint between the first and the last: %v", kept)
	}
}
