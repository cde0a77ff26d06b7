// Package eval runs a model on a benchmark, measures its rates, and calibrates its threshold.
package eval

import (
	"math"
	"slices"
	"sort"

	"github.com/gridface/gridface/model"
)

// Scores are counted in steps of 2⁻²⁰, about their own rounding error, so that any number of them takes 32 MB.
const stepsPerUnit = 1 << 20

func toStep(score float32) int {
	return int((float64(min(max(score, -1), 1))+1)*stepsPerUnit + 0.5)
}

func fromStep(step int) float64 { return float64(step)/stepsPerUnit - 1 }

// Point is one threshold, with the pairs whose score reaches it.
type Point struct {
	Threshold          float64
	Genuine, Impostors int64
}

// Curve is a ROC curve: one point for each distinct score, from above the highest down to the lowest.
type Curve []Point

// tally counts scores in [-1, 1]. It lists them one by one until a table of all steps would be smaller.
type tally struct {
	listed []int32 // places in the table
	table  []int64 // for each step, the impostors and then the genuine pairs
}

const tableSize = 2 * (2*stepsPerUnit + 1)

func (t *tally) add(score float32, same bool) {
	place := 2 * toStep(score)
	if same {
		place++
	}
	if t.table != nil {
		t.table[place]++
		return
	}
	t.listed = append(t.listed, int32(place))
	if len(t.listed) > stepsPerUnit {
		t.table = make([]int64, tableSize)
		for _, place := range t.listed {
			t.table[place]++
		}
		t.listed = nil
	}
}

func (t *tally) curve() Curve {
	curve := Curve{{Threshold: fromStep(tableSize / 2)}}
	count := func(place int, pairs int64) {
		if last := curve.all(); last.Threshold != fromStep(place/2) {
			curve = append(curve, Point{fromStep(place / 2), last.Genuine, last.Impostors})
		}
		if last := &curve[len(curve)-1]; place%2 == 1 {
			last.Genuine += pairs
		} else {
			last.Impostors += pairs
		}
	}
	slices.Sort(t.listed)
	for _, place := range slices.Backward(t.listed) {
		count(int(place), 1)
	}
	for place, pairs := range slices.Backward(t.table) {
		if pairs > 0 {
			count(place, pairs)
		}
	}
	return curve
}

func (c Curve) all() Point { return c[len(c)-1] }

// Rates are the true and false accept rates at a point.
func (c Curve) Rates(p Point) (tar, far float64) {
	return float64(p.Genuine) / float64(c.all().Genuine), float64(p.Impostors) / float64(c.all().Impostors)
}

// fewestFalseAccepts is how many a rate must allow to count as measured.
const fewestFalseAccepts = 3

// CanMeasure reports whether there are enough impostor pairs for a false accept rate.
func (c Curve) CanMeasure(far float64) bool { return c.allowed(far) >= fewestFalseAccepts }

func (c Curve) allowed(far float64) int64 { return int64(far*float64(c.all().Impostors) + 1e-9) }

// At is the lowest threshold whose false accept rate does not exceed far. Ties count against the model.
func (c Curve) At(far float64) Point {
	return c[sort.Search(len(c), func(i int) bool { return c[i].Impostors > c.allowed(far) })-1]
}

// RatesFrom gives the rates of accepting every score from a threshold up.
func (c Curve) RatesFrom(threshold float64) (rates Rates) {
	rates.TAR, rates.FAR = c.Rates(c[max(sort.Search(len(c), func(i int) bool { return c[i].Threshold < threshold })-1, 0)])
	return rates
}

// TAR is the true accept rate at At(far).
func (c Curve) TAR(far float64) float64 {
	tar, _ := c.Rates(c.At(far))
	return tar
}

// Strangers describes the impostors' scores.
func (c Curve) Strangers() model.Strangers {
	var scores, pairs []float64
	for i, p := range c[1:] {
		scores = append(scores, p.Threshold)
		pairs = append(pairs, float64(p.Impostors-c[i].Impostors))
	}
	return model.StrangersOf(scores, pairs)
}

// EER is the rate at which false accepts equal false rejects, between the points on either side.
func (c Curve) EER() float64 {
	excess := func(p Point) (far, gap float64) {
		tar, far := c.Rates(p)
		return far, far - (1 - tar)
	}
	after := sort.Search(len(c), func(i int) bool {
		_, gap := excess(c[i])
		return gap >= 0
	})
	farBefore, gapBefore := excess(c[after-1])
	farAfter, gapAfter := excess(c[after])
	return farBefore + (farAfter-farBefore)*gapBefore/(gapBefore-gapAfter)
}

// AUC is the area under the curve.
func (c Curve) AUC() (area float64) {
	for i := 1; i < len(c); i++ {
		tarBefore, farBefore := c.Rates(c[i-1])
		tar, far := c.Rates(c[i])
		area += (far - farBefore) * (tar + tarBefore) / 2
	}
	return area
}

// BalancedAccuracy is the best mean of the true accept and true reject rates.
func (c Curve) BalancedAccuracy() (best float64) {
	for _, p := range c {
		tar, far := c.Rates(p)
		best = math.Max(best, (tar+1-far)/2)
	}
	return best
}
