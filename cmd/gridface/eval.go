package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/eval/protocol"
	"github.com/gridface/gridface/internal/report"
	"github.com/gridface/gridface/model"
)

type evalFlags struct {
	dataFlags
	pairs, gallery, probes  string
	protocol, clips, report string
	groups                  string
	poolings                []string
	noise                   float64
	mirror, sets            bool
}

func (a *app) evalCommand() *cobra.Command {
	var f evalFlags
	command := &cobra.Command{
		Use: "eval MODEL... --protocol NAME --data PATH", Short: "Measure models on a benchmark, and compare them with the first", Args: cobra.MinimumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if f.groups != "" { // as the threshold was set
				f.mirror, f.sets = false, false
			}
			if len(args) > 1 {
				return a.compare(c.Context(), f, args)
			}
			return a.evaluate(c.Context(), f, args[0])
		},
	}
	f.addTo(command)
	addNoiseFlag(command, &f.noise)
	flags := command.Flags()
	flags.StringVar(&f.protocol, "protocol", "folder", strings.Join(protocol.Names(), ", "))
	flags.StringVar(&f.pairs, "pairs", "", "the protocol's file or folder, if it is not in or beside --data")
	flags.StringVar(&f.gallery, "gallery", "", "lfw-identification: a list of the images to enrol")
	flags.StringVar(&f.probes, "probes", "", "lfw-identification: a list of the images to search for")
	flags.StringSliceVar(&f.poolings, "pooling", nil, fmt.Sprintf("how sets are compared: one or more of %v", eval.Poolings))
	flags.StringVar(&f.clips, "clips", "", "mild or harsh: test on 16-frame clips simulated from the photos")
	flags.BoolVar(&f.sets, "sets", true, "folder: a person's sub-folder is one set; with --sets=false each photo counts alone")
	flags.BoolVar(&f.mirror, "mirror", true, "average each face with its mirror image")
	flags.StringVar(&f.report, "report", "", "a folder to write report.html into")
	flags.StringVar(&f.groups, "groups", "", "a table of people and their groups, for each group's errors at the model's threshold")
	command.MarkFlagsMutuallyExclusive("groups", "mirror")
	command.MarkFlagsMutuallyExclusive("groups", "sets")
	command.MarkFlagsMutuallyExclusive("groups", "clips")
	command.MarkFlagsMutuallyExclusive("groups", "pooling")
	return require(command, "data")
}

func (a *app) benchmark(ctx context.Context, f evalFlags, m *model.Model) (eval.Benchmark, error) {
	landmarks, err := data.ReadLandmarks(f.landmarks)
	if err != nil {
		return eval.Benchmark{}, err
	}
	videos, done := a.videos().With(m)
	defer done()
	return protocol.Read(ctx, f.protocol, protocol.Source{
		Data: f.root, Pairs: f.pairs, Gallery: f.gallery, Probes: f.probes, People: f.people, Landmarks: landmarks, Singly: !f.sets,
		Videos: &videos, MaxUnreadable: a.settings.Data.MaxUnreadable, Progress: a.progress(),
	})
}

func (a *app) newTest(f evalFlags, m *model.Model, settings *config.Settings) (eval.Test, error) {
	test := eval.Test{
		Model: m, Loader: a.loader(f.faceFlags, m.Input, 0), Mirror: f.mirror, Progress: a.progress(),
		LandmarkNoise: f.noise, Seed: settings.Seed, MaxUnreadable: settings.Data.MaxUnreadable, FindMistakes: f.report != "",
	}
	if severity, known := map[string]float64{"mild": align.Mild, "harsh": align.Harsh}[f.clips]; known {
		test.Clips = &severity
	} else if f.clips != "" {
		return test, fmt.Errorf("--clips %s: choose mild or harsh", f.clips)
	}
	for _, name := range f.poolings {
		if !slices.Contains(eval.Poolings, eval.Pooling(name)) {
			return test, fmt.Errorf("--pooling %s: choose from %v", name, eval.Poolings)
		}
		test.Poolings = append(test.Poolings, eval.Pooling(name))
	}
	return test, nil
}

// measure gives a result for each pooling, and logs the warnings.
func (a *app) measure(ctx context.Context, f evalFlags, m *model.Model) (eval.Test, []*eval.Result, error) {
	test, err := a.newTest(f, m, a.settings)
	if err != nil {
		return test, nil, err
	}
	benchmark, err := a.benchmark(ctx, f, m)
	if err != nil {
		return test, nil, err
	}
	if f.groups != "" {
		if test.Groups, err = data.ReadGroups(f.groups, benchmark.Names()); err != nil {
			return test, nil, err
		}
	}
	results, err := test.Run(ctx, benchmark)
	if err != nil {
		return test, nil, err
	}
	for _, warning := range results[0].Warnings() {
		logrus.Warn(warning)
	}
	if small := len(test.Groups) - len(results[0].Groups); small > 0 {
		logrus.Infof("%d groups of fewer than %d people are left out", small, eval.FewestInGroup)
	}
	return test, results, nil
}

func (a *app) evaluate(ctx context.Context, f evalFlags, modelPath string) error {
	m, _, err := a.openModel(ctx, modelPath)
	if err != nil {
		return err
	}
	defer m.Close()
	reportPath := filepath.Join(f.report, report.FileName)
	if f.report != "" {
		if err := a.outputs.Claim(reportPath); err != nil {
			return err
		}
	}
	test, results, err := a.measure(ctx, f, m)
	if err != nil {
		return err
	}
	first := results[0]
	var printed any = results
	if len(results) == 1 {
		printed = first
	}
	if err := a.print(printed, func(w io.Writer) { describeResults(w, results) }); err != nil {
		return err
	}
	if f.report == "" {
		return nil
	}
	page := report.Page{Title: fmt.Sprintf("%s on %s (%s)", modelPath, f.root, f.protocol), Headline: report.Headline(first.Figures), Warnings: first.Warnings()}
	page.AddEvaluation(test, first)
	page.AddSettings(map[string]any{"model": m.Architecture, "pooling": first.Pooling, "mirror": f.mirror, "landmark_noise": f.noise, "clips": f.clips})
	return page.Write(reportPath)
}

func describeResults(w io.Writer, results []*eval.Result) {
	first := results[0]
	fmt.Fprintln(w, strings.TrimSpace(fmt.Sprintf("%d images in %d items. %s", first.Images, first.Items, first.Note)))
	for _, result := range results {
		if len(results) > 1 || first.Images != first.Items {
			fmt.Fprintln(w, "pooling:", result.Pooling)
		}
		for _, figures := range result.Shown() {
			if figures.Name != "" {
				fmt.Fprintln(w, figures.Name+":")
			}
			printTable(w, figures.Table())
		}
		if len(result.Groups) > 0 {
			printTable(w, eval.GroupTable(result.Groups))
		}
	}
}

func printTable(w io.Writer, rows [][]string) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(columns, "  "+strings.Join(row, "\t"))
	}
	_ = columns.Flush() // like the prints around it
}
