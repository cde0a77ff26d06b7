package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

type modelInfo struct {
	FormatVersion int `json:"format_version"`
	model.Card
	Size       int            `json:"embedding_size"`
	Parameters map[string]int `json:"parameters"`
	Template   [][2]float64   `json:"template"`
}

func (a *app) infoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "info MODEL", Short: "Describe a model or checkpoint", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			m, _, err := a.openModel(c.Context(), args[0])
			if err != nil {
				return err
			}
			defer m.Close()
			info := modelInfo{m.FileVersion, m.Card, m.Size(), map[string]int{}, align.Template(m.Input).Pairs()}
			for _, module := range []string{model.Rectifier, model.Backbone, model.Aggregator} {
				for _, p := range m.Weights.Parameters(module) {
					info.Parameters[module] += tensor.Elements(p.Tensor.Shape())
				}
			}
			return a.print(info, info.describe)
		},
	}
}

func (i modelInfo) describe(w io.Writer) {
	rectifier := "none"
	if n := i.Rectifier.Grid; n > 0 {
		rectifier = fmt.Sprintf("%d×%d cells, %d parameters", n, n, i.Parameters[model.Rectifier])
	}
	fmt.Fprintf(w, "format:     version %d\n", i.FormatVersion)
	fmt.Fprintf(w, "input:      %d×%d RGB\n", i.Input.Width, i.Input.Height)
	fmt.Fprintf(w, "rectifier:  %s\n", rectifier)
	fmt.Fprintf(w, "backbone:   %s, %d parameters\n", i.Backbone.Name, i.Parameters[model.Backbone])
	fmt.Fprintf(w, "aggregator: %s, %d parameters\n", i.Aggregator.Name, i.Parameters[model.Aggregator])
	fmt.Fprintf(w, "output:     %d values\n", i.Size)
	fmt.Fprintf(w, "threshold:  %s\n", describeThreshold(i.Threshold))
	if i.Compatible != "" {
		fmt.Fprintf(w, "galleries:  also those of %s\n", i.Compatible)
	}
	if i.ClassCount > 0 {
		fmt.Fprintf(w, "classes:    %d\n", i.ClassCount)
	}
}

func describeThreshold(t *model.Threshold) string {
	if t == nil {
		return "none"
	}
	if t.IsCarried {
		return fmt.Sprintf("%.4f for FAR %g, carried over from the base model; `gridface calibrate` measures one", t.Score, t.FAR)
	}
	return fmt.Sprintf("%.4f for FAR %g (%.2g to %.2g on other people), from %d people and %d pairs",
		t.Score, t.FAR, t.Interval[0], t.Interval[1], t.People, t.Impostors)
}

func (a *app) configCommand() *cobra.Command {
	var recipe string
	command := &cobra.Command{
		Use: "config", Short: "Print every setting, as the recipe, --config, the environment and --set leave it", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			settings, _, err := a.setUp(recipe)
			if err != nil {
				return err
			}
			return a.print(settings, func(w io.Writer) {
				flat := config.Flatten(settings)
				for _, key := range slices.Sorted(maps.Keys(flat)) {
					fmt.Fprintf(w, "%s=%v\n", key, flat[key])
				}
			})
		},
	}
	command.Flags().StringVar(&recipe, "recipe", "", "the recipe to start from")
	return command
}
