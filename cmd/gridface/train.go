package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/train"
	"github.com/gridface/gridface/train/rundir"
)

type trainFlags struct {
	dataFlags
	recipe, out, validate, teacher string
}

func (f *trainFlags) addTo(command *cobra.Command) {
	f.dataFlags.addTo(command)
	command.Flags().StringVar(&f.recipe, "recipe", "", "one of "+strings.Join(config.Recipes(), ", "))
	command.Flags().StringVar(&f.out, "out", "", "the run's folder")
	command.Flags().StringVar(&f.validate, "validate", "", "other people to judge by, laid out like --data, of which none are then held out")
}

func (a *app) trainCommand() *cobra.Command {
	var flags trainFlags
	command := &cobra.Command{
		Use: "train --data PATH --out RUN", Short: "Train a model, or continue the run in RUN", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return a.train(c.Context(), flags, "") },
	}
	flags.addTo(command)
	command.Flags().StringVar(&flags.teacher, "teacher", "", "a strong model whose vectors are learned, from photos with or without labels")
	return require(command, "data", "out")
}

func (a *app) finetuneCommand() *cobra.Command {
	var flags trainFlags
	command := &cobra.Command{
		Use: "finetune MODEL --data PATH --out RUN", Short: "Train a model or checkpoint further, on new people", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			return a.train(c.Context(), flags, args[0])
		},
	}
	flags.addTo(command)
	return require(command, "data", "out")
}

func (a *app) train(ctx context.Context, f trainFlags, base string) error {
	result, err := train.Run(ctx, train.Options{
		Data: f.root, People: f.people, Landmarks: f.landmarks, Aligned: f.aligned,
		Validate: f.validate, Teacher: f.teacher, Base: base, Out: f.out, Force: a.force,
		Recipe: f.recipe, Config: a.configFile, Set: a.set, Device: a.device,
		Progress: a.progress(), Group: a.group,
	})
	if err != nil {
		return err
	}
	return a.print(result, func(w io.Writer) { describeRun(w, result) })
}

func describeRun(w io.Writer, result *train.Result) {
	if result.AlreadyFinished {
		fmt.Fprintf(w, "The run is already finished, after %d steps. Raise train.steps to go on.\n", result.Steps)
	}
	fmt.Fprintln(w, "model:     ", result.Model)
	for _, row := range result.Comparison() {
		fmt.Fprintf(w, "%-11s %s\n", row[0]+":", row[1])
	}
	if result.Threshold != nil {
		fmt.Fprintln(w, "threshold: ", describeThreshold(result.Threshold))
	}
	if result.Skipped > 0 {
		fmt.Fprintf(w, "skipped:    %d files, listed in %s\n", result.Skipped, rundir.SkippedName)
	}
}

func (a *app) benchCommand() *cobra.Command {
	var flags trainFlags
	command := &cobra.Command{
		Use: "bench", Short: "Measure training and embedding, on batches in memory", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if flags.root != "" {
				logrus.Warn("bench reads no photos; metrics.jsonl has a run's rate with loading")
			}
			settings, on, err := a.setUp(flags.recipe)
			if err != nil {
				return err
			}
			speed, err := train.Bench(c.Context(), settings, on, a.group)
			if err != nil {
				return err
			}
			return a.print(speed, func(w io.Writer) {
				fmt.Fprintf(w, "batch %d on %s, %d threads\ntrain: %.1f images/s (stage %s)\nembed: %.1f images/s, and %.1f one at a time\n",
					speed.Batch, speed.Runtime, speed.Threads, speed.Train, speed.Stage, speed.Embed, speed.EmbedOne)
				if !speed.TurboJPEG {
					fmt.Fprintln(w, "libturbojpeg.so.0 is not installed, so JPEG files take Go's slower decoder")
				}
			})
		},
	}
	flags.addTo(command)
	return command
}
