package train

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/train/rundir"
)

func TestAnAnchoredRunKeepsItsStatisticsAndContinuesExactly(t *testing.T) {
	const set = "rectifier.grid=0 validation.share=0 train.steps=6 "
	root := faces(t, 8, 4)
	base := testkit.Must(model.Read(mustRun(t, newJob(t, root, "small", set, nil)).Model))
	whole := mustRun(t, newJob(t, root, "adapt", set, base))
	tuned := testkit.Must(model.Read(whole.Model))
	changed := 0
	for name, array := range base.Arrays {
		if bytes.Equal(array.Bytes, tuned.Arrays[name].Bytes) {
			continue
		}
		if changed++; strings.Contains(name, "running_") {
			t.Errorf("%s has changed", name)
		}
	}
	if changed == 0 {
		t.Error("nothing was learned")
	}

	const name = "backbone.0.0.weight"
	latest := testkit.Must(rundir.At(filepath.Dir(whole.Model)).LatestCheckpoint())
	first := func(file *model.File) float64 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(file.Arrays[name].Bytes)))
	}
	testkit.Near(t, []float64{(first(tuned) - first(base)) / (first(latest) - first(base))}, []float64{0.6}, 0.01)

	broken := newJob(t, root, "adapt", set, base)
	ctx, cancel := context.WithCancel(t.Context())
	broken.Progress = onSteps(cancel).display
	if _, err := broken.Run(ctx); !errors.Is(err, ErrInterrupted) {
		t.Fatal(err)
	}
	broken.Progress = nil
	continued := testkit.Must(os.ReadFile(mustRun(t, broken).Model))
	if tensortest.Repeatable && !bytes.Equal(continued, testkit.Must(os.ReadFile(whole.Model))) {
		t.Error("the continued run differs")
	}

	_, err := newJob(t, root, "adapt", set, nil).Run(t.Context())
	testkit.Fails(t, err, "anchored is for fine-tuning")
}
