package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/fault"
)

type embedFlags struct {
	faceFlags
	out                   string
	sets, weights, mirror bool
}

type embedResult struct {
	File       string   `json:"file"`
	Names      string   `json:"names,omitempty"`
	Vectors    int      `json:"vectors"`
	Size       int      `json:"embedding_size"`
	Skipped    []string `json:"skipped"`
	PassedOver int      `json:"passed_over"` // files that are no images or videos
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
	return require(command, "out")
}

func (a *app) embed(ctx context.Context, flags embedFlags, modelPath string, inputs []string) (*embedResult, error) {
	output, err := embed.OutputFor(flags.out, flags.weights)
	if err != nil {
		return nil, err
	}
	m, settings, err := a.openModel(modelPath)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	found, err := a.findInputs(ctx, flags.faceFlags, m, inputs, flags.sets)
	if err != nil {
		return nil, err
	}
	sets, skipped := found.sets, found.skipped
	if !flags.sets && m.Aggregator.Traits().MinFrames > 1 && slices.ContainsFunc(sets, func(s data.Set) bool { return len(s.Photos) == 1 }) {
		return nil, fmt.Errorf("%s has the paper's aggregator, which cannot take single photos: give it videos, or folders of frames with --sets", modelPath)
	}
	result := &embedResult{File: flags.out, Size: m.Size(), Skipped: []string{}, PassedOver: found.passedOver}
	names, photos := make([]string, len(sets)), len(skipped)
	for i, set := range sets {
		names[i], photos = strings.ReplaceAll(set.Name, "\n", `\n`), photos+len(set.Photos)
	}
	isArray := strings.HasSuffix(strings.ToLower(flags.out), ".npy")
	if isArray && !slices.Equal(names, inputs) {
		result.Names = flags.out + ".paths.txt"
	}
	p := embed.Pipeline{Model: m, Loader: found.loader, Mirror: flags.mirror, Progress: a.progress(), Group: a.group}
	if !a.group.Leads() {
		return result, p.Embed(ctx, sets, false, func(embed.Embedding) error { return nil })
	}
	if err := a.outputs.Claim(result.File, result.Names); err != nil {
		return nil, err
	}
	err = atomicfile.Write(flags.out, func(w io.Writer) error {
		write, err := output(w, len(sets), m.Size())
		if err != nil {
			return err
		}
		err = p.Embed(ctx, sets, flags.weights, func(e embed.Embedding) error {
			if skipped = append(skipped, e.Skipped...); e.Err == nil {
				result.Vectors++
			} else if len(e.Skipped) < len(e.Set.Photos) {
				return fmt.Errorf("%s: %w", e.Set.Name, e.Err)
			}
			return write(e)
		})
		if err != nil {
			return err
		}
		return fault.CheckUnreadable(skipped, photos, settings.Data.MaxUnreadable)
	})
	if err != nil {
		return nil, err
	}
	warnSkipped(skipped)
	for _, failure := range skipped {
		result.Skipped = append(result.Skipped, failure.Error())
	}
	if isArray && result.Vectors < len(sets) {
		logrus.Warnf("%d rows are NaN, so that the others keep their places", len(sets)-result.Vectors)
	}
	if result.Names != "" {
		err = atomicfile.WriteBytes(result.Names, []byte(strings.Join(names, "\n")+"\n"))
	}
	return result, err
}
