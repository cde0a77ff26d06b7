package embed

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/model"
)

// alike makes unit vectors of which every two have the given score.
func alike(count int, score float64) []Named {
	parts := make([]Named, count)
	for i := range parts {
		vector := make([]float32, count+1)
		vector[count] = float32(math.Sqrt(score))
		vector[i] = float32(math.Sqrt(1 - score))
		parts[i] = Named{Name: fmt.Sprint(i), Evidence: Evidence{Vector: vector}}
	}
	return parts
}

func TestAWeakModelRefusesAFolderOfStrangersAndKeepsOneOfNearMisses(t *testing.T) {
	weak := &Judge{Model: &model.Model{Aggregator: iagg.Mean{}, Threshold: &model.Threshold{Score: 0.65, FAR: 1e-3, TAR: 0.5}}}
	const ofStrangers, ofNearMisses = 0.22, 0.55
	if least := weak.leastHonest(5); least >= ofStrangers {
		t.Fatalf("a single part stands out already below %v", least)
	}
	if err := weak.CheckOnePerson(alike(5, ofStrangers)); !errors.Is(err, ErrMixed) {
		t.Errorf("five strangers give %v", err)
	}
	if err := weak.CheckOnePerson(alike(5, ofNearMisses)); err != nil {
		t.Error(err)
	}
}
