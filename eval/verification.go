package eval

import (
	"errors"
	"fmt"
	"math"

	"github.com/gridface/gridface/model"
)

// FARs are the false accept rates that results list.
var FARs = []float64{1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6}

// RateKey spells a power of ten as results do: 1e-3.
func RateKey(rate float64) string { return fmt.Sprintf("1e%d", int(math.Round(math.Log10(rate)))) }

// Verification sums up a ROC curve.
type Verification struct {
	GenuinePairs  int64               `json:"genuine_pairs"`
	ImpostorPairs int64               `json:"impostor_pairs"`
	TARAtFAR      map[string]*float64 `json:"tar_at_far"` // null where the pairs are too few to measure the rate
	TARIntervals  map[string]Interval `json:"tar_intervals"`
	EER           float64             `json:"eer"`
	AUC           float64             `json:"auc"`
	Curve         Curve               `json:"-"`

	influences map[string][]float64 // on each TAR, by person; nil for a mean over splits
}

// Verify measures how well the scores tell people apart.
func (c Comparisons) Verify() (*Verification, error) {
	curve, err := c.Curve()
	if err != nil {
		return nil, err
	}
	v := &Verification{
		GenuinePairs: curve.all().Genuine, ImpostorPairs: curve.all().Impostors, EER: curve.EER(), AUC: curve.AUC(), Curve: curve,
		TARAtFAR: map[string]*float64{}, TARIntervals: map[string]Interval{}, influences: map[string][]float64{},
	}
	var thresholds []float64
	for _, far := range FARs {
		v.TARAtFAR[RateKey(far)] = nil
		if curve.CanMeasure(far) {
			v.TARAtFAR[RateKey(far)] = new(curve.TAR(far))
			thresholds = append(thresholds, curve.At(far).Threshold)
		}
	}
	if len(thresholds) == 0 {
		return v, nil
	}
	genuine, impostors, err := c.acceptedByPerson(thresholds)
	for i, accepted := range genuine {
		v.TARIntervals[RateKey(FARs[i])] = accepted.interval(1)
		v.influences[RateKey(FARs[i])] = tarInfluences(curve, FARs[i], accepted, impostors[i])
	}
	return v, err
}

// ErrTooFew means that the data cannot support a threshold.
var ErrTooFew = errors.New("too little data for a threshold")

// Calibrate finds the threshold for a false accept rate.
func (c Comparisons) Calibrate(far float64) (*model.Threshold, error) {
	const fewestPeople = 10
	curve, err := c.Curve()
	if err != nil {
		return nil, err
	}
	people := map[int]bool{}
	for _, person := range c.People {
		people[person] = true
	}
	if len(people) < fewestPeople || !curve.CanMeasure(far) {
		return nil, fmt.Errorf("%w: FAR %g needs %d people and %.0f pairs of different people, and there are %d and %d",
			ErrTooFew, far, fewestPeople, math.Ceil(fewestFalseAccepts/far), len(people), curve.all().Impostors)
	}
	point := curve.At(far)
	_, impostors, err := c.acceptedByPerson([]float64{point.Threshold})
	if err != nil {
		return nil, err
	}
	// The interval is for the rate on another group of people, which varies as this group's does.
	const bothGroups = 2
	var tail []model.Cut
	for rate := 0.1; curve.CanMeasure(rate); rate /= math.Sqrt(10) {
		tail = append(tail, model.Cut{FAR: rate, Score: curve.At(rate).Threshold})
	}
	return &model.Threshold{
		Tail:  tail,
		Score: point.Threshold, FAR: far, Interval: impostors[0].interval(bothGroups),
		TAR: curve.TAR(far), People: len(people), Impostors: curve.all().Impostors,
	}, nil
}
