package gallery

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
)

func accept([]Entry) error { return nil }

func TestVersion1IsUpgradedOnlyByEnrolling(t *testing.T) {
	original := string(testkit.Must(os.ReadFile("../../testdata/v1/gallery.db")))
	g := testkit.Must(Open(testkit.Write(t, filepath.Join(t.TempDir(), "g"), original)))
	vector := append(make([]float32, 15), 1)
	search := func() []Match {
		matches, _, err := g.Search(t.Context(), g.model, vector, 5)
		testkit.OK(t, err)
		return matches
	}
	before := search()
	_, err := g.Enrol(t.Context(), g.model, "Di", []Entry{{vector, 0.25}}, func([]Entry) error { return errors.New("not this one") })
	testkit.Fails(t, err, "not this one")
	if len(before) != 2 || before[0].Margin != UnknownMargin || string(testkit.Must(os.ReadFile(g.path))) != original {
		t.Errorf("got %v, or the file has changed", before)
	}

	rounded := append(make([]float32, 14), 0.001, 1)
	added := testkit.Must(g.Enrol(t.Context(), g.model, "Di", []Entry{{vector, 0.25}, {rounded, 0.25}}, accept))
	if after := search(); added != 1 || !slices.Equal(after, append([]Match{{"Di", 1, 0.25}}, before...)) {
		t.Errorf("%d were added, and the matches are %v", added, after)
	}
	testkit.OK(t, g.Close())
}
