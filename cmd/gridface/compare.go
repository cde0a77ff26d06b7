package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/published"
)

// compared is one model's result among several.
type compared struct {
	Model string `json:"model"`
	*eval.Result
	Gains map[string]eval.Estimate `json:"tar_gain_over_first,omitempty"`
}

// compare measures each model in turn, and gives its difference from the first.
func (a *app) compare(ctx context.Context, f evalFlags, paths []string) error {
	if f.report != "" || len(f.poolings) > 1 {
		return errors.New("--report, and more than one pooling, are for one model")
	}
	_, on, err := a.setUp("")
	if err != nil {
		return err
	}
	files := make([]*model.File, len(paths)) // first, so that a wrong name does not wait for the others' results
	for i, path := range paths {
		if files[i], err = published.Read(ctx, path); err != nil {
			return err
		}
	}
	all := make([]compared, len(paths))
	for i, file := range files {
		m, err := file.Build(on)
		if err != nil {
			return err
		}
		_, results, err := a.measure(ctx, f, m)
		m.Close()
		if err != nil {
			return fmt.Errorf("%s: %w", paths[i], err)
		}
		all[i] = compared{Model: paths[i], Result: results[0]}
		if i > 0 {
			all[i].Gains = results[0].Gains(all[0].Result)
		}
	}
	return a.print(all, func(w io.Writer) { describeCompared(w, all) })
}

func describeCompared(w io.Writer, all []compared) {
	for _, one := range all {
		fmt.Fprintf(w, "%s: ", one.Model)
		describeResults(w, []*eval.Result{one.Result})
	}
	for _, one := range all[1:] {
		var rows [][]string
		for _, far := range eval.FARs {
			if gain, isMeasured := one.Gains[eval.RateKey(far)]; isMeasured {
				rows = append(rows, []string{"TAR at FAR " + eval.RateKey(far), gain.InPoints()})
			}
		}
		if rows == nil {
			rows = [][]string{{"they share no one list of pairs to be compared on"}}
		}
		fmt.Fprintf(w, "%s against %s, in points:\n", one.Model, all[0].Model)
		printTable(w, rows)
	}
}
