package main

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/prepare"
)

func (a *app) prepareCommand() *cobra.Command {
	var faces faceFlags
	var out string
	command := &cobra.Command{
		Use: "prepare INPUT... --out DIR", Short: "Write the aligned face of each photo and video, once", Args: cobra.MinimumNArgs(1),
		RunE: func(c *cobra.Command, inputs []string) error {
			_, _, err := a.setUp("")
			if err != nil {
				return err
			}
			if err := a.outputs.CheckNotInputs(prepare.Files(out)...); err != nil {
				return err
			}
			job := prepare.Job{
				Inputs: inputs, Out: out, Force: a.force, Progress: a.progress(),
				Loader: a.loader(faces, prepare.Crop, 0), Videos: a.videos(),
			}
			if job.Landmarks, err = data.ReadLandmarks(faces.landmarks); err != nil {
				return err
			}
			result, err := job.Run(c.Context())
			if err != nil {
				return err
			}
			return a.print(result, func(w io.Writer) {
				if result.Removed > 0 {
					fmt.Fprintf(w, "removed %d crops of files that were moved, deleted or replaced\n", result.Removed)
				}
				fmt.Fprintf(w, "%s: %d crops from %d files (%d done before); %d skipped, listed in %s\nLook at %s.\n",
					out, result.Crops, result.Files, result.Reused, result.Skipped, prepare.SkippedName, filepath.Join(out, prepare.SheetName))
			})
		},
	}
	faces.addTo(command)
	command.Flags().StringVar(&out, "out", "", "the folder to fill")
	return require(command, "out")
}
