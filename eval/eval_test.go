package eval

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
)

func listOf(scores []float32, same []bool) Comparisons {
	pairs := make([]Pair, len(scores))
	people := make([]int, 2*len(scores))
	for i := range pairs {
		pairs[i] = Pair{A: int32(2 * i), B: int32(2*i + 1), Same: same[i]}
		people[2*i] = 2 * i
		people[2*i+1] = 2*i + 1
	}
	return Listed(pairs, scores, people)
}

func TestMetricsAgreeWithScikitLearn(t *testing.T) {
	for _, levels := range []float64{20, 1e4, 1e9} { // from mostly ties to none
		random := rand.New(rand.NewPCG(1, 2))
		scores := make([]float32, 9000)
		same := make([]bool, 9000)
		for i := range scores {
			same[i] = i%3 == 0
			scores[i] = float32(math.Round(math.Tanh(0.2*random.NormFloat64()+map[bool]float64{true: 0.5}[same[i]])*levels) / levels)
		}
		path := testkit.Write(t, filepath.Join(t.TempDir(), "scores"), string(testkit.Must(json.Marshal(map[string]any{"scores": scores, "same": same}))))
		want := testkit.FromJSON[map[string]float64](t, testkit.Peer(t, "readers.py", "metrics", path))
		got := testkit.Must(listOf(scores, same).Verify())
		testkit.Near(t, []float64{got.AUC, got.EER, got.Curve.BalancedAccuracy(), *got.TARAtFAR["1e-1"], *got.TARAtFAR["1e-2"], *got.TARAtFAR["1e-3"]},
			[]float64{want["auc"], want["eer"], want["balanced"], want["1e-1"], want["1e-2"], want["1e-3"]}, 1e-6)
		if got.TARAtFAR["1e-4"] != nil {
			t.Error("6,000 impostor pairs cannot measure FAR 1e-4")
		}
	}
}

func TestManyScoresGiveTheCurveOfFew(t *testing.T) {
	const copies = stepsPerUnit / 2
	var many tally
	for range copies {
		many.add(0.5, true)
		many.add(0.5, false)
		many.add(-1, false)
	}
	got, want := many.curve()[1:], (Curve{{0.5, copies, copies}, {-1, copies, 2 * copies}})
	if many.table == nil || !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestConstantScoresEarnNothing(t *testing.T) {
	v := testkit.Must(listOf(make([]float32, 100), slices.Repeat([]bool{true, false}, 50)).Verify())
	testkit.Near(t, []float64{*v.TARAtFAR["1e-1"], v.EER, v.AUC}, []float64{0, 0.5, 0.5}, 0)
}

func TestFoldsChooseTheirThresholdElsewhere(t *testing.T) {
	// Fold 1 teaches a threshold just below 0.8, which rejects fold 2's genuine pair; fold 2's suits fold 1.
	pairs := []Pair{{Fold: 1, Same: true}, {Fold: 1}, {Fold: 2, Same: true}, {Fold: 2}}
	mean, deviation, _ := foldAccuracy(pairs, []float32{0.8, 0.1, 0.5, 0.2})
	testkit.Near(t, []float64{mean, deviation}, []float64{0.75, 0.25}, 0)
}

// population draws people from two groups that look alike within, as real people do.
func population(random *rand.Rand, people, photos int) (vectors Vectors, labels []int) {
	for person := range people {
		centre := make([]float64, 16)
		variety := 0.2 + random.Float64()
		for i := range centre {
			centre[i] = random.NormFloat64() + float64(min(person%4, 1))/2
		}
		for range photos {
			row := make([]float32, len(centre))
			for i := range row {
				row[i] = float32(centre[i] + variety*random.NormFloat64()/2)
			}
			vectors.Rows = append(vectors.Rows, model.Unit(row))
			labels = append(labels, person)
		}
	}
	return vectors, labels
}

func TestBlocksCoverEachPairOnce(t *testing.T) {
	vectors, labels := population(rand.New(rand.NewPCG(1, 2)), 700, 3)
	for _, vectors.ByDistance = range []bool{false, true} {
		seen := make([]int, len(labels)*len(labels))
		testkit.OK(t, AllPairs(t.Context(), tensortest.Device, vectors, labels).Each(func(item, first int, scores []float32) {
			for i, score := range scores {
				seen[item*len(labels)+first+i]++
				if i%97 == 0 {
					testkit.Near(t, []float32{score}, []float32{vectors.score(int32(item), int32(first+i))}, 1e-4)
				}
			}
		}))
		for i, count := range seen {
			a, b := i/len(labels), i%len(labels)
			if (count == 1) != (a < b) || count > 1 {
				t.Fatalf("pair %d, %d was seen %d times", a, b, count)
			}
		}
	}
}

func TestCalibratedIntervalHoldsOnOtherPeople(t *testing.T) {
	const trials = 40
	random := rand.New(rand.NewPCG(3, 4))
	inside := 0
	group := func() Comparisons {
		vectors, labels := population(random, 100, 5)
		return AllPairs(t.Context(), tensortest.Device, vectors, labels)
	}
	for range trials {
		threshold := testkit.Must(group().Calibrate(1e-3))
		_, impostors, err := group().acceptedByPerson([]float64{threshold.Score})
		testkit.OK(t, err)
		if far, _ := impostors[0].rate(); far >= threshold.Interval[0] && far <= threshold.Interval[1] {
			inside++
		}
		if threshold.Interval[1] > 1e-2 {
			t.Errorf("the interval %v is too wide to mean anything", threshold.Interval)
		}
	}
	if inside < trials*9/10 {
		t.Errorf("only %d of %d rates are inside", inside, trials)
	}
	_, err := group().Calibrate(1e-6)
	testkit.Fails(t, err, "needs 10 people and 3000000 pairs")
}

func TestIdentificationByHand(t *testing.T) {
	at := func(degrees float64) []float32 {
		return []float32{float32(math.Cos(degrees * math.Pi / 180)), float32(math.Sin(degrees * math.Pi / 180))}
	}
	// People 0 and 1 are enrolled at 0° and 90°. Of 0's probes, two are nearer to it, one is not, and one ties.
	vectors := Vectors{Rows: [][]float32{{1, 0}, {0, 1}, at(5), at(30), at(60), {0.5, 0.5}}}
	people := []int{0, 1, 0, 0, 0, 0}
	part := Part{Gallery: []int{0, 1}, Probes: []int{2, 3, 4, 5}}
	for stranger := range 30 { // the fourth best, which FPIR 0.1 must reject, is at 23°
		part.Probes = append(part.Probes, len(people))
		vectors.Rows = append(vectors.Rows, at(-20-float64(stranger)))
		people = append(people, 2+stranger)
	}
	got := testkit.Must(identify(testkit.Must(searchGallery(t.Context(), tensortest.Device, vectors, make([]Item, len(people)), people, part)), 2))
	testkit.Near(t, append(got.CMC, *got.TPIRAtFPIR["1e-1"]), []float64{0.5, 1, 0.25}, 0)
}

func TestRatesAreWithinTheirBudget(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		levels := rapid.SliceOfN(rapid.IntRange(-8, 8), 2, 80).Draw(t, "levels")
		scores := make([]float32, len(levels))
		same := make([]bool, len(levels))
		for i, level := range levels {
			scores[i] = float32(level) / 8
			same[i] = i%2 == 0
		}
		far := rapid.Float64Range(0, 1).Draw(t, "far")
		best := 0.0
		for threshold := -8; threshold <= 9; threshold++ {
			var accepted [2]float64
			for i, level := range levels {
				if level >= threshold {
					accepted[i%2]++
				}
			}
			if accepted[1] <= far*float64(len(levels)/2)+1e-9 {
				best = max(best, accepted[0]/float64((len(levels)+1)/2))
			}
		}
		testkit.Near(t, []float64{testkit.Must(listOf(scores, same).Curve()).TAR(far)}, []float64{best}, 1e-12)
	})
}

func TestPoolingsByHand(t *testing.T) {
	r := &run{
		Benchmark: &Benchmark{Items: []Item{{Photos: []int{0, 1, 2}, Media: []string{"video", "video", "still"}}}},
		frames:    [][][]float32{{{2, 0}, {5, 0}, {0, 1}}},
	}
	r.Model = &model.Model{Device: tensortest.Device}
	for by, want := range map[Pooling][]float32{
		ByFirst: {1, 0}, ByPairs: {2.0 / 3, 1.0 / 3}, ByMean: model.Unit([]float32{2, 1}), ByMedia: model.Unit([]float32{1, 1}),
	} {
		vectors, _, err := r.pool(by)
		testkit.OK(t, err)
		testkit.Near(t, vectors.Rows[0], want, 1e-6)
	}
}

func BenchmarkAllPairsOfAHundredThousand(b *testing.B) {
	vectors, labels := population(rand.New(rand.NewPCG(1, 2)), 10_000, 10)
	for i, row := range vectors.Rows {
		vectors.Rows[i] = model.Unit(slices.Repeat(row, 8)) // 128 values
	}
	for b.Loop() {
		testkit.Must(AllPairs(b.Context(), tensortest.Device, vectors, labels).Verify())
	}
	var usage syscall.Rusage
	testkit.OK(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	b.ReportMetric(float64(usage.Maxrss)/1e3, "MB-peak")
}
