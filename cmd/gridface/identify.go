package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"image/png"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/face"
	"github.com/gridface/gridface/face/gallery"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/picture"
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
		Use: "identify MODEL INPUT... --gallery GALLERY", Short: "Name each face of photos and each track of videos", Args: cobra.MinimumNArgs(2),
		RunE: func(c *cobra.Command, args []string) error { return a.identify(c.Context(), f, args[0], args[1:]) },
	}
	f.addTo(command)
	flags := command.Flags()
	flags.StringVar(&f.gallery, "gallery", "", "the file of enrolled people")
	flags.IntVar(&f.query.Matches, "matches", 3, "how many people to list for each face")
	flags.Float64Var(&f.query.FPIR, "fpir", 0.01, "the share of strangers that may be taken for someone")
	flags.StringVar(&f.draw, "draw", "", "a .png to draw the result for one photo into")
	flags.BoolVar(&f.sets, "sets", false, "take each folder as one person")
	flags.BoolVar(&f.asCSV, "csv", false, "print the result as CSV")
	return require(command, "gallery")
}

func (a *app) identify(ctx context.Context, f identifyFlags, modelPath string, inputs []string) (err error) {
	files, err := data.FindInputs(inputs, f.sets, nil)
	if err != nil {
		return err
	}
	isOnePhoto := len(files) == 1 && files[0].IsOneFile() && !files[0].Photos[0].IsVideo()
	if f.draw != "" && (!isOnePhoto || !strings.EqualFold(filepath.Ext(f.draw), ".png")) {
		return errors.New("--draw takes one photo as the input, and a name that ends with .png")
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
		if err := drawIdentities(files[0].Photos[0], rows, f.draw); err != nil {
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
	rows := [][]string{{"path", "result", "name", "score", "threshold", "x", "y", "width", "height", "start", "end", "best matches", "cause"}}
	for _, id := range identities {
		var score, threshold, start, end string
		var box [4]string
		if len(id.Matches) > 0 {
			score = fmt.Sprintf("%.3f", id.Matches[0].Score)
		}
		if id.Threshold != 0 {
			threshold = fmt.Sprintf("%.3f", id.Threshold)
		}
		if id.Box != nil {
			for i, value := range []float64{id.Box.X, id.Box.Y, id.Box.Width, id.Box.Height} {
				box[i] = fmt.Sprintf("%.0f", value)
			}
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
			asText(strings.Join(matches, "; ")), asText(id.Cause),
		})
	}
	return rows
}

func drawIdentities(photo data.Photo, identities []face.Identity, path string) error {
	decoded, err := photo.Decode()
	if err != nil {
		return fault.Unreadable{Path: photo.Path, Cause: err}
	}
	var labels []picture.Label
	for _, id := range identities {
		whole := face.Box{Width: float64(decoded.Bounds().Dx()), Height: float64(decoded.Bounds().Dy())}
		labels = append(labels, picture.Label{Box: *cmp.Or(id.Box, &whole), Text: cmp.Or(id.Name, string(id.Outcome)), Known: id.Outcome == face.Known})
	}
	drawn, err := picture.Labelled(decoded, labels)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return png.Encode(w, drawn) })
}
