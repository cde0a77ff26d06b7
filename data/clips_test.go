package data_test

import (
	"path/filepath"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
)

func TestEachRecordOfAPackGetsItsOwnClip(t *testing.T) {
	var w packWriter
	w.add(0, "first", 7)
	w.add(1, "second", 7)
	folder := t.TempDir()
	testkit.Write(t, filepath.Join(folder, "train.rec"), string(w.records))
	testkit.Write(t, filepath.Join(folder, "train.idx"), string(w.index))
	photos := testkit.Must(data.FindPeople(folder, "", nil)).Photos()

	m := &model.Model{}
	m.Input = config.Input{Width: 112, Height: 112}
	test := eval.Test{Model: m, Clips: new(align.Harsh)}
	if test.Shot(&photos[0], 0).View == test.Shot(&photos[1], 0).View {
		t.Error("two photos of one person are spoilt alike, which makes them match")
	}
}
