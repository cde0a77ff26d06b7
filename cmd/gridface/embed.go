package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/internal/embed"
)

type embedFlags struct {
	faceFlags
	out                             string
	sets, allFaces, weights, mirror bool
}

func (f embedFlags) unit() embed.Unit {
	switch {
	case f.sets:
		return embed.Folders
	case f.allFaces:
		return embed.AllFaces
	}
	return embed.MainFaces
}

func (a *app) embedCommand() *cobra.Command {
	var flags embedFlags
	command := &cobra.Command{
		Use: "embed MODEL INPUT... --out FILE.npy|.csv|.jsonl", Short: "Write a unit vector for each photo or set", Args: cobra.MinimumNArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			result, err := a.embed(c.Context(), flags, args[0], args[1:])
			if err != nil {
				return err
			}
			return a.print(result, func(w io.Writer) {
				fmt.Fprintf(w, "%s: %d vectors of %d values; %d skipped", result.File, result.Vectors, result.Size, len(result.Skipped))
				if result.Faceless > 0 {
					fmt.Fprintf(w, "; %d without a face", result.Faceless)
				}
				if result.PassedOver > 0 {
					fmt.Fprintf(w, "; %d passed over", result.PassedOver)
				}
				fmt.Fprintln(w)
				if result.Names != "" {
					fmt.Fprintf(w, "%s: the path of each row\n", result.Names)
				}
			})
		},
	}
	flags.addTo(command)
	command.Flags().StringVar(&flags.out, "out", "", "the file to write")
	command.Flags().BoolVar(&flags.sets, "sets", false, "give one vector for each folder")
	command.Flags().BoolVar(&flags.weights, "weights", false, "list each frame's weight (.jsonl only)")
	command.Flags().BoolVar(&flags.mirror, "mirror", false, "average each face with its mirror image: slower, and a little more accurate")
	command.Flags().BoolVar(&flags.allFaces, "all-faces", false, "give a vector for every face of a photo, and not only for the main one")
	command.MarkFlagsMutuallyExclusive("sets", "all-faces")
	return require(command, "out")
}

func (a *app) embed(ctx context.Context, flags embedFlags, modelPath string, inputs []string) (*embed.Result, error) {
	output, err := embed.OutputFor(flags.out, flags.weights)
	if err != nil {
		return nil, err
	}
	m, settings, err := a.openModel(ctx, modelPath)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	found, err := flags.faces().FindInputs(m, a.videos(), inputs, flags.unit())
	if err != nil {
		return nil, err
	}
	job := embed.Job{
		Model: m, Loader: found.Loader, Mirror: flags.mirror, Progress: a.progress(), Group: a.group,
		ModelPath: modelPath, Inputs: found, Output: output, MaxUnreadable: settings.Data.MaxUnreadable,
	}
	if a.group.Leads() {
		if err := a.outputs.Claim(job.Files()); err != nil {
			return nil, err
		}
	}
	return job.Run(ctx)
}
