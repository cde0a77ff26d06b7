package ablate

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/stat"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/report"
)

// Row is one variant's results.
type Row struct {
	Variant    string   `json:"variant"`
	On         string   `json:"tested_on"` // photos, or mild simulated clips
	Levels     []Level  `json:"levels"`
	Failures   []string `json:"failures,omitempty"`
	SeenPeople int      `json:"people_seen_in_training"`
}

// Level holds one figure for each seed, at one landmark noise.
type Level struct {
	Noise  float64   `json:"landmark_noise"`
	TAR    []float64 `json:"tar_at_far_1e-2"`
	Before []float64 `json:"landmark_spread_before,omitempty"`
	After  []float64 `json:"landmark_spread_after,omitempty"`
}

func newRow(variant Variant) Row {
	row := Row{Variant: variant.Name, On: "photos"}
	for _, noise := range Noises {
		row.Levels = append(row.Levels, Level{Noise: noise})
	}
	return row
}

func (r *Row) add(level int, result *eval.Result, spread *eval.Spread) error {
	tar := result.TARAtFAR["1e-2"]
	l := &r.Levels[level]
	if tar == nil {
		return errors.New("the test photos are too few to measure FAR 1e-2")
	}
	l.TAR = append(l.TAR, *tar)
	r.SeenPeople = result.SeenPeople
	if spread != nil {
		l.Before = append(l.Before, spread.Before)
		l.After = append(l.After, spread.After)
	}
	return nil
}

func meanAndDeviation(values []float64) string {
	switch len(values) {
	case 0:
		return "failed"
	case 1:
		return fmt.Sprintf("%.1f", 100*values[0])
	}
	return fmt.Sprintf("%.1f ± %.1f", 100*stat.Mean(values, nil), 100*stat.StdDev(values, nil))
}

// Tables lays the rows out: the accept rates, and the spread of landmarks.
func Tables(rows []Row) []report.Section {
	header := []string{"variant", "on"}
	for _, noise := range Noises {
		header = append(header, fmt.Sprint("noise ", noise))
	}
	rates := report.Section{Title: "TAR at FAR 1e-2, %", Note: "The mean and deviation over seeds, on all pairs of the test people.", Header: header}
	spreads := report.Section{Title: "Landmark spread, % of the eye distance", Note: "Before and after rectification.", Header: header}
	for _, row := range rows {
		rate := []string{row.Variant, row.On}
		spread := []string{row.Variant, row.On}
		for _, level := range row.Levels {
			rate = append(rate, meanAndDeviation(level.TAR))
			if level.After != nil {
				spread = append(spread, fmt.Sprintf("%.1f → %.1f", 100*stat.Mean(level.Before, nil), 100*stat.Mean(level.After, nil)))
			}
		}
		rates.Rows = append(rates.Rows, rate)
		if len(spread) == len(header) {
			spreads.Rows = append(spreads.Rows, spread)
		}
	}
	return []report.Section{rates, spreads}
}

// warningsOf lists what a reader of the tables must know.
func warningsOf(rows []Row) (warnings []string) {
	seen := 0
	for _, row := range rows {
		seen = max(seen, row.SeenPeople)
		for _, failure := range row.Failures {
			warnings = append(warnings, fmt.Sprintf("A seed of %s failed, and is not in its mean: %s", row.Variant, failure))
		}
	}
	if seen > 0 {
		warnings = append(warnings, fmt.Sprintf("%d test people have the names of training people, so the figures may be too good.", seen))
	}
	return warnings
}

// newPage is the report of a study.
func newPage(folder string, rows []Row, settings *config.Settings) *report.Page {
	page := &report.Page{Title: "Ablation " + folder, Headline: "Every run failed", Warnings: warningsOf(rows)}
	charts := map[string]*report.Chart{}
	best := -1.0
	for _, on := range []string{"photos", "clips"} {
		charts[on] = &report.Chart{Caption: "On " + on, X: "landmark noise", Y: "TAR at FAR 1e-2, %"}
	}
	for _, row := range rows {
		if row.Levels[0].TAR == nil {
			continue
		}
		overall := 0.0
		for _, level := range row.Levels {
			charts[row.On].Add(row.Variant, level.Noise, 100*stat.Mean(level.TAR, nil))
			overall += stat.Mean(level.TAR, nil) / float64(len(row.Levels))
		}
		if row.On == rows[0].On && overall > best {
			best = overall
			page.Headline = fmt.Sprintf("Best on %s: %s, with a mean TAR of %s", row.On, row.Variant, eval.Percent(overall))
		}
	}
	tables := Tables(rows)
	tables[0].Figures = page.Draw(*charts["photos"], *charts["clips"])
	page.Add(tables[0])
	page.Add(tables[1])
	page.AddSettings(settings)
	return page
}
