package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/train"
	"github.com/gridface/gridface/train/ablate"
)

type ablateFlags struct {
	trainFlags
	test     dataFlags
	variants []string
	seeds    int
}

func (a *app) ablateCommand() *cobra.Command {
	var f ablateFlags
	command := &cobra.Command{
		Use: "ablate --data PATH --test PATH --out DIR", Short: "Train and compare variants of a recipe, over several seeds", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return a.ablate(c.Context(), f) },
	}
	f.addTo(command)
	flags := command.Flags()
	flags.StringVar(&f.test.root, "test", "", "a folder of the people to test on")
	flags.StringVar(&f.test.people, "test-people", "", "a file that lists the test people to keep")
	flags.StringVar(&f.test.landmarks, "test-landmarks", "", "their landmarks, if not in --landmarks")
	flags.StringSliceVar(&f.variants, "variants", nil, "the variants to run, by name or as NAME:key=value+key=value (default: all)")
	flags.IntVar(&f.seeds, "seeds", 3, "runs of each variant")
	return require(command, "data", "test", "out")
}

func (a *app) newStudy(ctx context.Context, f ablateFlags) (study ablate.Study, err error) {
	if f.seeds < 1 {
		return study, errors.New("--seeds must be at least 1")
	}
	f.test.aligned = f.aligned
	f.test.landmarks = cmp.Or(f.test.landmarks, f.landmarks)
	study = ablate.Study{
		Job:    train.Job{Recipe: f.recipe, Folder: f.out, Force: a.force, Progress: a.progress()},
		Config: a.configFile, Set: a.set, Seeds: f.seeds,
	}
	if study.Job.Settings, study.Job.Runtime, err = a.setUp(f.recipe); err != nil {
		return study, err
	}
	if study.Variants, err = ablate.Choose(ablate.Variants(study.Job.Settings), f.variants); err != nil {
		return study, err
	}
	if study.Job.People, study.Job.Skipped, err = a.findPeople(ctx, f.dataFlags); err != nil {
		return study, err
	}
	study.Test, _, err = a.findPeople(ctx, f.test)
	cache := load.CacheBytes(study.Job.Settings.Data.CacheMB)
	study.Loaders = func(crop config.Input) (training, test *load.Loader) {
		return a.loader(f.faceFlags, crop, cache), a.loader(f.test.faceFlags, crop, cache/2)
	}
	return study, err
}

func (a *app) ablate(ctx context.Context, f ablateFlags) error {
	study, err := a.newStudy(ctx, f)
	if err != nil {
		return err
	}
	if err := a.outputs.CheckNotInputs(study.Files()...); err != nil {
		return err
	}
	rows, err := study.Run(ctx)
	if err != nil {
		return err
	}
	return a.print(rows, func(w io.Writer) {
		for _, table := range ablate.Tables(rows) {
			if table.Rows != nil {
				fmt.Fprintln(w, table.Title)
				printTable(w, append([][]string{table.Header}, table.Rows...))
			}
		}
		fmt.Fprintln(w, "report:", study.PagePath())
	})
}
