package train

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/eval/protocol"
	"github.com/gridface/gridface/internal/report"
	"github.com/gridface/gridface/train/rundir"
)

// writeReport shows the run, and its final model on the validation photos.
func (t *trainer) writeReport(ctx context.Context) error {
	page := report.Page{Title: "Training run " + t.job.Folder, Headline: fmt.Sprintf("%d steps, without validation", t.state.Done)}
	for _, warning := range t.warnings() {
		page.Warnings = append(page.Warnings, capitalised(warning)+".")
	}
	if t.job.Base != nil {
		page.Add(report.Section{Title: "Before and after", Rows: t.result(false).Comparison()})
	}
	if len(t.data.skipped.files) > 0 {
		page.Warnings = append(page.Warnings, fmt.Sprintf("%d files were unreadable; %s lists them.", len(t.data.skipped.files), rundir.SkippedName))
	}
	lines, err := t.dir.Metrics()
	if err != nil {
		return err
	}
	page.Add(report.Section{Title: "Training", Figures: page.Draw(trainingCharts(lines, capitalised(t.data.scoreName()))...)})
	if t.data.validates() {
		if err := t.addValidation(ctx, &page); err != nil {
			return err
		}
	}
	page.AddSettings(t.job.Settings)
	return page.Write(t.dir.ReportPath())
}

func (t *trainer) addValidation(ctx context.Context, page *report.Page) error {
	test := eval.Test{Model: t.networks.model, Loader: t.data.loader, FindMistakes: true}
	people, what := t.data.split.Validation, "photos"
	if t.job.Settings.Aggregator.Name != "mean" {
		const mostPeople = 50 // each photo becomes sixteen frames
		test.Clips = new(align.Mild)
		people, what = nil, "clips simulated from photos"
		for _, person := range t.data.split.Validation[:min(len(t.data.split.Validation), mostPeople)] {
			people = append(people, data.Person{Name: person.Name, Photos: person.Photos[:2]})
		}
	}
	benchmark := protocol.AllPairs(people)
	benchmark.Note = "These are validation " + what + ". They chose the model, so new people may score a little lower."
	if t.data.split.SamePeople {
		benchmark.Note = "These are held-out " + what + ". They are of the training people, so they say nothing about new people."
	}
	results, err := test.Run(ctx, benchmark)
	if err != nil {
		return err
	}
	page.Headline = capitalised(t.data.scoreName()) + " " + report.Headline(results[0].Figures)
	page.AddEvaluation(test, results[0])
	return nil
}

func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func trainingCharts(lines []rundir.Metrics, scoreName string) []report.Chart {
	losses := report.Chart{Caption: "Losses", X: "step"}
	warp := report.Chart{Caption: "The rectifier's losses, before their weights", X: "step"}
	validation := report.Chart{Caption: scoreName, X: "step", Y: "true accept rate, %"}
	const mostPoints = 1000
	for i, line := range lines {
		for _, name := range slices.Sorted(maps.Keys(line.Figures)) {
			switch {
			case name == spreadFigure || name == coverageFigure || i%(1+len(lines)/mostPoints) != 0:
			case name == "deformation" || name == "undo" || name == "prior":
				warp.Add(line.Stage+": "+name, float64(line.Step), line.Figures[name])
			default:
				losses.Add(line.Stage+": "+name, float64(line.Step), line.Figures[name])
			}
		}
		score := cmp.Or(line.Validation, line.HeldOutPhotos)
		if score == nil {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(score.TARAtFAR)) {
			validation.Add(line.Stage+": FAR "+key, float64(line.Step), 100*score.TARAtFAR[key])
		}
	}
	return []report.Chart{losses, validation, warp}
}
