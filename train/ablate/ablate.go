// Package ablate trains variants of one recipe over several seeds, and compares them on the same people.
package ablate

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/report"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/eval/protocol"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/train"
	"github.com/gridface/gridface/train/rundir"
)

// Noises are the levels of landmark noise that every variant is tested at.
var Noises = []float64{0, 0.05, 0.1, 0.15}

// Variant is a change to the settings.
type Variant struct {
	Name string
	Set  []string
	Sets bool // it is tested on simulated clips
}

// usualPrior is the weight that the variant prior has, where the recipe has none.
const usualPrior = 0.1

// Variants lists those of the papers, for the given settings.
func Variants(base *config.Settings) []Variant {
	grid := fmt.Sprint("rectifier.grid=", base.Rectifier.Grid)
	if base.Rectifier.Grid == 0 {
		grid = "rectifier.grid=8"
	}
	prior := base.Loss.Prior
	if prior == 0 {
		prior = usualPrior
	}
	return []Variant{
		{Name: "no-rectifier", Set: []string{"rectifier.grid=0"}},
		{Name: "grid-1", Set: []string{"rectifier.grid=1"}},
		{Name: "grid-2", Set: []string{"rectifier.grid=2"}},
		{Name: "grid-4", Set: []string{"rectifier.grid=4"}},
		{Name: "grid-8", Set: []string{"rectifier.grid=8"}},
		{Name: "prior", Set: []string{grid, fmt.Sprint("loss.prior=", prior)}},
		{Name: "no-prior", Set: []string{grid, "loss.prior=0"}},
		{Name: "joint", Set: []string{grid, "train.stages=prior,photos"}},
		{Name: "sequential", Set: []string{grid, "train.stages=prior,rectifier,backbone"}},
		{Name: "mean", Set: []string{"aggregator.name=mean"}, Sets: true},
		{Name: "paper", Set: []string{"aggregator.name=paper"}, Sets: true},
		{Name: "adaptive", Set: []string{"aggregator.name=adaptive"}, Sets: true},
	}
}

// Choose keeps the named variants, or all for none. A name of the form NAME:key=value+key=value makes a new one.
func Choose(all []Variant, names []string) (chosen []Variant, err error) {
	var known []string
	for _, variant := range all {
		known = append(known, variant.Name)
	}
	for _, name := range names {
		name, changes, isNew := strings.Cut(name, ":")
		switch i := slices.Index(known, name); {
		case slices.ContainsFunc(chosen, func(v Variant) bool { return v.Name == name }) || !filepath.IsLocal(name):
			return nil, fmt.Errorf("the variant %q needs another name, as it is also that of its folder", name)
		case isNew:
			chosen = append(chosen, Variant{Name: name, Set: strings.Split(changes, "+")})
		case i >= 0:
			chosen = append(chosen, all[i])
		default:
			return nil, fmt.Errorf("unknown variant %q: choose from %s, or write NAME:key=value+key=value", name, strings.Join(known, ", "))
		}
	}
	if chosen == nil {
		return all, nil
	}
	return chosen, nil
}

// Study describes an ablation.
type Study struct {
	Job      train.Job // its settings and loader are replaced for each run
	Config   string    // with Set, the settings that all variants share
	Set      []string
	Variants []Variant
	Seeds    int
	Test     data.People
	// Loaders makes the loaders of the training and the test photos.
	Loaders func(crop config.Input) (training, test *load.Loader)
}

// PagePath is where Run writes its report.
func (s Study) PagePath() string { return filepath.Join(s.Job.Folder, report.FileName) }

// Run trains what is not trained yet, tests everything, and writes the report.
func (s Study) Run(ctx context.Context) ([]Row, error) {
	// The page of a study that is being continued may be replaced; any other may not.
	_, err := os.Stat(filepath.Join(s.Job.Folder, s.Variants[0].Name))
	isContinued := err == nil
	if err := atomicfile.CheckFree(s.PagePath(), s.Job.Force || isContinued); err != nil {
		return nil, err
	}
	rows, err := s.trials(ctx)
	if err != nil {
		return nil, err
	}
	for _, warning := range warningsOf(rows) {
		logrus.Warn(warning)
	}
	return rows, newPage(s.Job.Folder, rows, s.Job.Settings).Write(s.PagePath())
}

// trials lets variants with the same settings share their runs.
func (s Study) trials(ctx context.Context) (rows []Row, err error) {
	plans := make([]*config.Settings, len(s.Variants))
	for i, variant := range s.Variants { // a wrong setting is refused before any training
		sources := config.Sources{Recipe: s.Job.Recipe, File: s.Config, Set: slices.Concat(s.Set, variant.Set)}
		if plans[i], err = config.Load(sources); err != nil {
			return nil, fmt.Errorf("variant %s: %w", variant.Name, err)
		}
	}
	for i, variant := range s.Variants {
		first := slices.IndexFunc(plans, func(other *config.Settings) bool {
			return len(config.Differences(other, plans[i], func(string) bool { return false })) == 0
		})
		row := newRow(variant)
		for seed := range s.Seeds {
			job, err := s.job(s.Variants[first], plans[i].Seed+uint64(seed), s.Job.Force && first == i)
			if err != nil {
				return nil, fmt.Errorf("variant %s: %w", variant.Name, err)
			}
			logrus.Infof("%s, seed %d", variant.Name, job.Settings.Seed)
			if err := s.trial(ctx, job, variant, &row); err != nil {
				return nil, fmt.Errorf("variant %s: %w", variant.Name, err)
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// job describes one run, which continues under its own settings unless force starts it afresh.
func (s Study) job(variant Variant, seed uint64, force bool) (job train.Job, err error) {
	job = s.Job
	job.Force = force
	job.Folder = filepath.Join(job.Folder, variant.Name, fmt.Sprint("seed-", seed))
	if job.Settings, err = job.LoadSettings(s.Config, slices.Concat(s.Set, variant.Set)); err != nil {
		return job, err
	}
	job.Settings.Seed = seed
	return job, nil
}

// Files lists what the study would replace.
func (s Study) Files() (files []string) {
	for _, variant := range s.Variants {
		folder := filepath.Join(s.Job.Folder, variant.Name)
		runs, _ := os.ReadDir(folder) // a new study has none
		for _, run := range runs {
			files = append(files, rundir.At(filepath.Join(folder, run.Name())).Files()...)
		}
	}
	return append(files, s.PagePath())
}

func (s Study) trial(ctx context.Context, job train.Job, variant Variant, row *Row) error {
	var testLoader *load.Loader
	job.Loader, testLoader = s.Loaders(job.Settings.Input)
	trained, err := job.Run(ctx)
	if train.IsFailure(err) { // a collapse is a finding, not a reason to lose the other variants
		logrus.Warn(err)
		row.Failures = append(row.Failures, err.Error())
		return nil
	} else if err != nil {
		return err
	}
	m, err := model.Open(trained.Model, job.Runtime)
	if err != nil {
		return err
	}
	defer m.Close()
	test := eval.Test{
		Model: m, Loader: testLoader, Mirror: true, Progress: job.Progress,
		MaxUnreadable: job.Settings.Data.MaxUnreadable,
	}
	if variant.Sets || m.Card.Aggregator.Name != "mean" {
		test.Clips = new(align.Mild)
		test.Mirror = false
		row.On = "clips"
	}
	benchmark := protocol.AllPairs(s.Test.Listed())
	for level, noise := range Noises {
		test.LandmarkNoise = noise
		results, err := test.Run(ctx, benchmark)
		if err != nil {
			return err
		}
		spread, err := test.LandmarkSpread(ctx, benchmark.Photos)
		if err != nil {
			return err
		}
		if err := row.add(level, results[0], spread); err != nil {
			return err
		}
	}
	return nil
}
