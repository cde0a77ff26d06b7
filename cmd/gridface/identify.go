package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/face"
	"github.com/gridface/gridface/face/gallery"
	"github.com/gridface/gridface/internal/album"
	"github.com/gridface/gridface/internal/embed"
)

type identifyFlags struct {
	faceFlags
	gallery, draw string
	query         face.Query
	sets, asCSV   bool
}

func (a *app) identifyCommand() *cobra.Command {
	var f identifyFlags
	command := &cobra.Command{
		Use: "identify MODEL INPUT... --gallery GALLERY", Short: "Name each face of photos and each person of videos", Args: cobra.MinimumNArgs(2),
		RunE: func(c *cobra.Command, args []string) error { return a.identify(c.Context(), f, args[0], args[1:]) },
	}
	f.addTo(command)
	flags := command.Flags()
	flags.StringVar(&f.gallery, "gallery", "", "the file of enrolled people")
	flags.IntVar(&f.query.Matches, "matches", 3, "how many people to list for each face")
	flags.Float64Var(&f.query.FPIR, "fpir", 0.01, "the share of strangers that may be taken for someone")
	flags.StringVar(&f.draw, "draw", "", "a .png to draw the result for one photo into, or an .mp4 for one video")
	flags.BoolVar(&f.sets, "sets", false, "take each folder as one person")
	flags.BoolVar(&f.asCSV, "csv", false, "print the result as CSV")
	return require(command, "gallery")
}

func (a *app) identify(ctx context.Context, f identifyFlags, modelPath string, inputs []string) (err error) {
	files, err := data.FindInputs(inputs, f.sets, nil)
	if err != nil {
		return err
	}
	if err := checkDrawable(f.draw, files); err != nil {
		return err
	}
	if err := a.outputs.Claim(f.draw); err != nil {
		return err
	}
	g, err := gallery.Open(f.gallery)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }()
	r, err := a.openRecognizer(modelPath, f.faceFlags)
	if err != nil {
		return err
	}
	defer r.Close()
	rows, err := a.identifyFiles(ctx, r, g, files, f.query)
	if err != nil {
		return err
	}
	if r.Threshold() == nil {
		logrus.Warn(howToCalibrate)
	} else if slices.ContainsFunc(rows, func(row face.Identity) bool { return row.Extrapolated }) {
		logrus.Warn("the model was calibrated on too few pairs for a gallery this large, so its threshold is extrapolated; calibrate it on more people")
	}
	if f.draw != "" {
		if err := a.draw(ctx, files[0].Photos[0], rows, f.draw); err != nil {
			return err
		}
	}
	if f.asCSV {
		return csv.NewWriter(a.stdout).WriteAll(identityTable(rows, embed.AsText))
	}
	return a.print(rows, func(w io.Writer) { printTable(w, identityTable(rows, func(text string) string { return text })) })
}

func (a *app) identifyFiles(ctx context.Context, r *face.Recognizer, g *gallery.Gallery, files []data.Set, query face.Query) ([]face.Identity, error) {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Name
	}
	bar := a.progress().Start("identifying", 0, len(files))
	defer bar.Close()
	return r.IdentifyFiles(ctx, g, paths, query, func() { bar.Advance(1, 1) })
}

func identityTable(identities []face.Identity, asText func(string) string) [][]string {
	rows := [][]string{{"path", "result", "name", "score", "threshold", "x", "y", "width", "height", "start", "end", "best matches", "cause", "times"}}
	for _, id := range identities {
		var score, threshold, start, end string
		box := id.Box.Cells()
		if len(id.Matches) > 0 {
			score = fmt.Sprintf("%.3f", id.Matches[0].Score)
		}
		if id.Threshold != 0 {
			threshold = fmt.Sprintf("%.3f", id.Threshold)
		}
		if id.Seconds != nil {
			start = fmt.Sprintf("%.1f", id.Seconds[0])
			end = fmt.Sprintf("%.1f", id.Seconds[1])
		}
		var matches []string
		for _, match := range id.Matches {
			matches = append(matches, fmt.Sprintf("%s %.3f", match.Name, match.Score))
		}
		rows = append(rows, []string{
			asText(id.Source), string(id.Outcome), asText(id.Name), score, threshold, box[0], box[1], box[2], box[3], start, end,
			asText(strings.Join(matches, "; ")), asText(id.Cause), album.SpellTimes(id.Times),
		})
	}
	return rows
}
