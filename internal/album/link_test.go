package album

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
)

var linker = &model.Model{Device: tensortest.Device, Threshold: &model.Threshold{Score: 0.4, FAR: 1e-3, Tail: []model.Cut{{FAR: 0.1, Score: 0.2}, {FAR: 1e-3, Score: 0.4}}}}

func faceAt(path string, vector ...float32) Face {
	return Face{Path: path, evidence: embed.Evidence{Vector: model.Unit(vector)}}
}

// Bursts of one photo are each other's best matches, and must still come together.
func TestBurstsOfOnePersonComeTogetherInAnyOrder(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		const people, bursts = 3, 3
		var faces []Face
		whose := map[string]int{}
		for burst := range people * bursts {
			vector := make([]float32, people+people*bursts)
			vector[burst/bursts], vector[people+burst] = 2, 1
			for i := range rapid.IntRange(1, 12).Draw(t, "photos") {
				faces = append(faces, faceAt(fmt.Sprint(burst, i), vector...))
				whose[fmt.Sprint(burst, i)] = burst / bursts
			}
		}
		faces = rapid.Permutation(faces).Draw(t, "order")
		found := testkit.Must(link(t.Context(), linker, faces))
		for _, p := range found {
			for _, member := range p.members {
				if len(found) != people || whose[faces[member].Path] != whose[faces[p.members[0]].Path] {
					t.Fatalf("there are %d people, and one has %v", len(found), p.members)
				}
			}
		}
	})
}

func TestNeitherALookalikeNorOnePhotoJoinsTwoPeople(t *testing.T) {
	for _, faces := range [][]Face{
		{faceAt("a", 1, 0), faceAt("b", 1, 0), faceAt("between", 1, 1), faceAt("c", 0, 1), faceAt("d", 0, 1)},
		{faceAt("twins", 1, 0), faceAt("twins", 1, 0.1), {Path: "poor"}},
	} {
		if found := testkit.Must(link(t.Context(), linker, faces)); len(found) != 2 {
			t.Errorf("%v are %d people", faces, len(found))
		}
	}
}
