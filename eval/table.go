package eval

import (
	"fmt"
	"maps"
	"slices"
)

// Percent spells a rate.
func Percent(rate float64) string { return fmt.Sprintf("%.2f%%", 100*rate) }

func within(interval Interval) string {
	return fmt.Sprintf("95%% interval %.1f to %.1f", 100*interval[0], 100*interval[1])
}

// Table lists the figures for people to read, as rows of a name, a value and a remark.
func (f Figures) Table() (rows [][]string) {
	add := func(name, value, remark string) { rows = append(rows, []string{name, value, remark}) }
	addRates := func(name string, rates map[string]*float64, intervals map[string]Interval, tooFew string) {
		for _, key := range slices.Sorted(maps.Keys(rates)) {
			if rates[key] == nil {
				add(name+key, "not measurable", tooFew)
				return
			}
			add(name+key, Percent(*rates[key]), within(intervals[key]))
		}
	}
	if f.Deviation != nil {
		add("accuracy", fmt.Sprintf("%s ± %.2f", Percent(*f.Accuracy), 100**f.Deviation), f.Measure)
	} else if f.Accuracy != nil {
		add("accuracy", Percent(*f.Accuracy), f.Measure)
	}
	if f.Verification != nil {
		addRates("TAR at FAR ", f.TARAtFAR, f.TARIntervals, "too few impostor pairs for this rate and lower ones")
		add("EER", Percent(f.EER), fmt.Sprintf("%d genuine and %d impostor pairs", f.GenuinePairs, f.ImpostorPairs))
	}
	if f.AtThreshold != nil {
		add("at the model's threshold", "TAR "+Percent(f.AtThreshold.TAR), fmt.Sprintf("FAR %.2g", f.AtThreshold.FAR))
	}
	if f.Identification == nil {
		return rows
	}
	add("rank-1", Percent(f.Rank1), fmt.Sprintf("%s; %d probes in a gallery of %d", within(f.Rank1Interval), f.Mated, f.Gallery))
	for _, rank := range []int{5, 10} {
		if rank < min(len(f.CMC)+1, f.Gallery) {
			add(fmt.Sprint("rank-", rank), Percent(f.CMC[rank-1]), "")
		}
	}
	for _, yaw := range slices.Sorted(maps.Keys(f.Rank1ByYaw)) {
		add(fmt.Sprintf("rank-1 at yaw %d°", yaw), Percent(f.Rank1ByYaw[yaw]), "")
	}
	addRates("TPIR at FPIR ", f.TPIRAtFPIR, f.TPIRIntervals, fmt.Sprintf("%d strangers are too few for this rate and lower ones", f.Strangers))
	return rows
}

// Shown lists the figures worth reading: every part, unless they are splits.
func (r *Result) Shown() []Figures {
	if r.Parts == nil || r.Benchmark.Averaged {
		return []Figures{r.Figures}
	}
	return r.Parts
}

// Warnings lists what a reader of the figures must know.
func (r *Result) Warnings() (warnings []string) {
	if r.SeenPeople > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of these people have the names of people that the model was trained on, "+
			"so the figures may be too good", r.SeenPeople))
	}
	if r.Undetected > 0 {
		warnings = append(warnings, fmt.Sprintf("in %d images the face was not detected, so they were cropped by the benchmark's box or taken whole", r.Undetected))
	}
	for _, skipped := range r.Skipped {
		warnings = append(warnings, "skipped "+skipped)
	}
	return warnings
}
