package train

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/train/rundir"
)

// These files were written by released versions. They must always open, and are never made again.
const (
	version1 = "../testdata/v1/"
	version2 = "../testdata/v2/"
)

func TestReleasedModelsGiveTheirVectors(t *testing.T) {
	for folder, people := range map[string]string{version1: "faces/", version2: "faces/synthetic-0-"} {
		m := testkit.Must(model.Open(folder+"model.safetensors", model.Runtime{Device: tensortest.Device, Graphs: true}))
		t.Cleanup(m.Close)
		sets := testkit.Must(data.FindInputs([]string{folder + people + "1", folder + people + "2/1.png"}, true, nil))
		var got, want [][]float32
		testkit.OK(t, json.Unmarshal(testkit.Must(os.ReadFile(folder+"vectors.json")), &want))
		testkit.OK(t, embed.Pipeline{Model: m, Loader: load.New(m.Input, load.Alignment{}, 0)}.Embed(t.Context(), sets, false, func(e embed.Embedding) error {
			got = append(got, e.Vector)
			return e.Err
		}))
		if testkit.Near(t, slices.Concat(got...), slices.Concat(want...), 1e-4); m.Threshold == nil || m.TrainedOn.Count([]string{"synthetic-0-1", "synthetic-0-2"}) == 0 {
			t.Errorf("%s: the threshold or the training people are lost", folder)
		}
	}
}

func TestVersion1CheckpointContinues(t *testing.T) {
	folder := t.TempDir()
	testkit.OK(t, os.CopyFS(folder, os.DirFS(version1+"run")))
	c := testkit.Must(readState(testkit.Must(model.Read(folder + "/checkpoints/step-000000004.safetensors")))).Settings
	c.Train.Steps = 6
	result := mustRun(t, Job{
		Settings: c, Runtime: model.Runtime{Device: tensortest.Device, Graphs: true}, Folder: folder,
		People: testkit.Must(data.FindPeople(version1+"faces", "", nil)), Loader: load.New(c.Input, load.Alignment{}, 0),
	})
	if lines, err := rundir.At(folder).Metrics(); err != nil || result.Steps != 6 || lines[0].Step <= 4 {
		t.Errorf("got %+v, with metrics %v and %v", result, lines, err)
	}
}
