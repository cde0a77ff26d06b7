package main

import (
	"context"
	"fmt"
	"io"

	"github.com/gridface/gridface/eval"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/published"
)

func (a *app) calibrateCommand() *cobra.Command {
	f := evalFlags{protocol: "folder"}
	var far float64
	command := &cobra.Command{
		Use: "calibrate MODEL --data PATH --far 1e-3", Short: "Store in a model the threshold for a false accept rate", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if !(far > 0 && far < 1) {
				return fmt.Errorf("--far %g: it is a fraction between 0 and 1, such as 1e-3", far)
			}
			return a.calibrate(c.Context(), f, args[0], far)
		},
	}
	f.addTo(command)
	command.Flags().Float64Var(&far, "far", 1e-3, "the share of pairs of different people that may pass")
	command.Flags().BoolVar(&f.sets, "sets", true, "a person's sub-folder or video counts once; with --sets=false each of its photos counts")
	return require(command, "data")
}

func (a *app) calibrate(ctx context.Context, f evalFlags, path string, far float64) error {
	settings, on, err := a.setUp("")
	if err != nil {
		return err
	}
	if published.IsRemote(path) {
		return fmt.Errorf("%s is a download, which stays as it was published: calibrate a copy, from `gridface import %[1]s --out FILE`", path)
	}
	if err := a.outputs.ClaimInPlace(path); err != nil {
		return err
	}
	file, err := model.Read(path)
	if err != nil {
		return err
	}
	m, err := file.Build(on)
	if err != nil {
		return err
	}
	defer m.Close()
	benchmark, err := a.benchmark(ctx, f, m)
	if err != nil {
		return err
	}
	test, err := a.newTest(f, m, settings)
	if err != nil {
		return err
	}
	threshold, err := test.Calibrate(ctx, file, benchmark, eval.Calibration{FAR: far, Force: a.force})
	if err != nil {
		return err
	}
	return a.print(threshold, func(w io.Writer) {
		fmt.Fprintf(w, "before: %s\nnow:    %s\nIt accepts %.1f%% of the pairs of one person.\n",
			describeThreshold(m.Threshold), describeThreshold(threshold), 100*threshold.TAR)
	})
}
