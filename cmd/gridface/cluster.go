package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/album"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/prepare"
)

type clusterFlags struct {
	faceFlags
	out, folders string
}

func (a *app) clusterCommand() *cobra.Command {
	var f clusterFlags
	command := &cobra.Command{
		Use: "cluster MODEL INPUT... --out FILE.csv", Short: "Sort the faces of unlabelled photos and videos into people", Args: cobra.MinimumNArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			sorted, err := a.cluster(c.Context(), f, args[0], args[1:])
			if err != nil {
				return err
			}
			fault.WarnSkipped(sorted.Skipped)
			result := map[string]any{"file": f.out, "faces": len(sorted.Faces), "people": sorted.People, "without_faces": sorted.Faceless, "skipped": len(sorted.Skipped)}
			return a.print(result, func(w io.Writer) {
				fmt.Fprintf(w, "%s: %d faces of %d people; %d files without a face, %d skipped\n", f.out, len(sorted.Faces), sorted.People, sorted.Faceless, len(sorted.Skipped))
			})
		},
	}
	f.addTo(command)
	command.Flags().StringVar(&f.out, "out", "", "the CSV file to write, with a row for each face")
	command.Flags().StringVar(&f.folders, "folders", "", "a new folder, to get each person's crops in the layout of --data")
	return require(command, "out")
}

func (a *app) cluster(ctx context.Context, f clusterFlags, modelPath string, inputs []string) (*album.Album, error) {
	m, settings, err := a.openModel(ctx, modelPath)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	if err := cmp.Or(a.outputs.Claim(f.out), album.CheckNewFolder(f.folders)); err != nil {
		return nil, err
	}
	landmarks, err := data.ReadLandmarks(f.landmarks)
	if err != nil {
		return nil, err
	}
	files, err := data.FindInputs(inputs, false, landmarks)
	if err != nil {
		return nil, err
	}
	judge := embed.NewJudge(m, f.faces().Alignment(), a.detector, settings.Video)
	defer judge.Close()
	sorted, err := album.Sort(ctx, judge, files, settings.Data.MaxUnreadable, a.progress())
	if err != nil {
		return nil, err
	}
	if f.folders != "" {
		if err := sorted.WriteFolders(ctx, judge.Loader.For(prepare.Crop), f.folders); err != nil {
			return nil, err
		}
	}
	return sorted, atomicfile.Write(f.out, sorted.WriteCSV)
}
