package eval_test

import (
	"math/rand/v2"
	"testing"

	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
)

// twoModels see the same people, some of whom are hard. The second adds less noise of its own.
func twoModels(t *testing.T, random *rand.Rand, people int) (weak, strong *eval.Verification) {
	const size, photos = 24, 4
	normal := func(around []float32, deviation float64) []float32 {
		vector := make([]float32, size)
		for i := range vector {
			vector[i] = around[i] + float32(deviation*random.NormFloat64())
		}
		return vector
	}
	var vectors [2]eval.Vectors
	var labels []int
	for person := range people {
		centre, hardness := normal(make([]float32, size), 1), 0.4+0.8*random.Float64()
		for range photos {
			photo := normal(centre, hardness)
			vectors[0].Rows = append(vectors[0].Rows, model.Unit(normal(photo, 0.4)))
			vectors[1].Rows = append(vectors[1].Rows, model.Unit(normal(photo, 0.2)))
			labels = append(labels, person)
		}
	}
	verify := func(v eval.Vectors) *eval.Verification {
		return testkit.Must(eval.AllPairs(t.Context(), tensortest.Device, v, labels).Verify())
	}
	return verify(vectors[0]), verify(vectors[1])
}

func TestTheIntervalOfAGainCoversItAndIsNarrowerForBeingPaired(t *testing.T) {
	const trials, rate = 60, "1e-2"
	random := rand.New(rand.NewPCG(1, 2))
	var gains []eval.Estimate
	var truth, paired, unpaired float64
	for range trials {
		weak, strong := twoModels(t, random, 60)
		gain := strong.Gains(weak)[rate]
		gains = append(gains, gain)
		truth += gain.Value / trials
		paired += gain.Interval[1] - gain.Interval[0]
		unpaired += weak.TARIntervals[rate][1] - weak.TARIntervals[rate][0]
	}
	covered := 0
	for _, gain := range gains {
		if gain.Interval[0] <= truth && truth <= gain.Interval[1] {
			covered++
		}
	}
	t.Logf("%d of %d cover a gain of %.3f, at %.2f of the width of one rate's", covered, trials, truth, paired/unpaired)
	if covered < 53 || paired > 0.8*unpaired {
		t.Fail()
	}
}
