package eval

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/stat"
)

// Figures are the results of one test. Rates are fractions.
type Figures struct {
	Name      string   `json:"name,omitempty"`
	Accuracy  *float64 `json:"accuracy,omitempty"`
	Deviation *float64 `json:"accuracy_deviation,omitempty"` // over folds
	// Measure says which accuracy it is.
	Measure string `json:"accuracy_measure,omitempty"`
	// AtThreshold is for the model's own threshold, which holds only without the mirror image.
	AtThreshold *Rates `json:"at_threshold,omitempty"`
	*Verification
	*Identification
	Misses, FalseAccepts []Mistake `json:"-"`
}

// Rates are those at one threshold.
type Rates struct {
	TAR float64 `json:"tar"`
	FAR float64 `json:"far"`
}

// Result is an evaluation.
type Result struct {
	Figures
	Parts         []Figures     `json:"parts,omitempty"`
	Pooling       Pooling       `json:"pooling"`
	Mirror        bool          `json:"mirror"`
	LandmarkNoise float64       `json:"landmark_noise"`
	Images        int           `json:"images"`
	Items         int           `json:"items"` // photos, videos or templates
	SeenPeople    int           `json:"people_seen_in_training"`
	Undetected    int           `json:"faces_not_detected"`
	Skipped       []string      `json:"skipped,omitempty"`
	Note          string        `json:"note,omitempty"`
	Groups        []GroupErrors `json:"groups,omitempty"`

	Benchmark *Benchmark  `json:"-"` // as it was run
	Weights   [][]float32 `json:"-"` // of each item's frames, with the model's aggregator
}

// firstOf takes each figure from the first part that has it.
func firstOf(parts []Figures) Figures {
	first := parts[0]
	for _, part := range parts[1:] {
		first.Verification = cmp.Or(first.Verification, part.Verification)
		if first.Identification == nil {
			first.Identification = part.Identification
		} else if first.TPIRAtFPIR == nil && part.Identification != nil {
			merged := *first.Identification
			merged.Strangers = part.Strangers
			merged.TPIRAtFPIR = part.TPIRAtFPIR
			merged.TPIRIntervals = part.TPIRIntervals
			first.Identification = &merged
		}
	}
	return first
}

// averageOf takes the mean of each rate over splits, with an interval from their spread. Counts and curves are the first's.
func averageOf(parts []Figures) Figures {
	mean := firstOf(parts)
	mean.Name = ""
	var verifications []*Verification
	var identifications []*Identification
	for _, part := range parts {
		if part.Verification != nil {
			verifications = append(verifications, part.Verification)
		}
		if part.Identification != nil {
			identifications = append(identifications, part.Identification)
		}
	}
	if len(verifications) > 1 {
		v := *mean.Verification
		v.EER, _ = average(verifications, func(v *Verification) float64 { return v.EER })
		v.AUC, _ = average(verifications, func(v *Verification) float64 { return v.AUC })
		v.TARAtFAR, v.TARIntervals = averageRates(verifications, func(v *Verification) map[string]*float64 { return v.TARAtFAR })
		v.influences = nil
		mean.Verification = &v
	}
	if len(identifications) > 1 {
		id := *mean.Identification
		id.CMC = make([]float64, len(id.CMC))
		for rank := range id.CMC {
			id.CMC[rank], _ = average(identifications, func(i *Identification) float64 { return i.CMC[min(rank, len(i.CMC)-1)] })
		}
		id.Rank1, id.Rank1Interval = average(identifications, func(i *Identification) float64 { return i.Rank1 })
		id.TPIRAtFPIR, id.TPIRIntervals = averageRates(identifications, func(i *Identification) map[string]*float64 { return i.TPIRAtFPIR })
		mean.Identification = &id
	}
	return mean
}

func average[T any](splits []T, rate func(T) float64) (float64, Interval) {
	rates := make([]float64, len(splits))
	for i, split := range splits {
		rates[i] = rate(split)
	}
	mean, deviation := stat.MeanStdDev(rates, nil)
	half := normal975 * deviation / math.Sqrt(float64(len(rates)))
	return mean, Interval{max(mean-half, 0), min(mean+half, 1)}
}

// averageRates leaves a rate unmeasured if any split does.
func averageRates[T any](splits []T, rates func(T) map[string]*float64) (map[string]*float64, map[string]Interval) {
	means := map[string]*float64{}
	intervals := map[string]Interval{}
	for key := range rates(splits[0]) {
		mean, interval := average(splits, func(split T) float64 { return *cmp.Or(rates(split)[key], new(math.NaN())) })
		means[key] = nil
		if !math.IsNaN(mean) {
			means[key] = &mean
			intervals[key] = interval
		}
	}
	return means, intervals
}
