package main

import (
	"fmt"
	"image/png"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/picture"
)

func (a *app) rectifyCommand() *cobra.Command {
	var faces faceFlags
	var out string
	var noise float64
	command := &cobra.Command{
		Use: "rectify MODEL INPUT... --out FILE.png", Short: "Draw faces, their deformed grids and the rectified faces", Args: cobra.MinimumNArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			if !strings.EqualFold(filepath.Ext(out), ".png") {
				return fmt.Errorf("--out %s: end it with .png", out)
			}
			m, settings, err := a.openModel(c.Context(), args[0])
			if err != nil {
				return err
			}
			defer m.Close()
			if err := a.outputs.Claim(out); err != nil {
				return err
			}
			found, err := faces.faces().FindInputs(m, a.videos(), args[1:], embed.MainFaces)
			if err != nil {
				return err
			}
			crops, err := found.Preview(c.Context(), noise, settings)
			if err != nil {
				return err
			}
			sheet, err := picture.Rectification(m, crops)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if err := atomicfile.Write(out, func(w io.Writer) error { return png.Encode(w, sheet) }); err != nil {
				return err
			}
			drawn := len(crops) / m.Input.Bytes()
			return a.print(map[string]any{"file": out, "faces": drawn}, func(w io.Writer) {
				fmt.Fprintf(w, "%s: %d faces, each as it is, under its grid, and rectified\n", out, drawn)
			})
		},
	}
	faces.addTo(command)
	addNoiseFlag(command, &noise)
	command.Flags().StringVar(&out, "out", "", "the picture to write")
	return require(command, "out")
}
