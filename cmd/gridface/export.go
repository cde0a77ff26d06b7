package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/export"
	"github.com/gridface/gridface/model/published"
	"github.com/gridface/gridface/tensor"
)

type exportFlags struct {
	out, size         string
	sets, wholePhotos bool
}

func (a *app) exportCommand() *cobra.Command {
	var f exportFlags
	command := &cobra.Command{
		Use: "export MODEL --out FILE.pt|.onnx", Short: "Write a model as TorchScript or ONNX", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			options, err := f.options()
			if err != nil {
				return err
			}
			if err := a.loadSettings(""); err != nil {
				return err
			}
			if err := a.outputs.Claim(f.out); err != nil {
				return err
			}
			m, err := published.Open(c.Context(), args[0], model.Runtime{Device: tensor.CPU})
			if err != nil {
				return err
			}
			defer m.Close()
			if !c.Flags().Changed("sets") {
				options.Sets = m.Card.Aggregator.Name != "mean" && f.size == ""
			}
			exported, err := a.export(m, options, f.wholePhotos)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if err := atomicfile.WriteShareable(f.out, atomicfile.Bytes(exported.Bytes)); err != nil {
				return err
			}
			meta := exported.Metadata
			return a.print(map[string]any{"file": f.out, "metadata": meta, "largest_difference": exported.Difference}, func(w io.Writer) {
				takes := fmt.Sprintf("H %d, W %d; %s", meta.Input.Height, meta.Input.Width, meta.Pixels)
				if f.wholePhotos {
					takes = meta.Pixels
				}
				fmt.Fprintf(w, "%s: %s (%s) to unit vectors of %d. The trace is within %.1e of the model.\n", f.out, meta.Layout, takes, meta.Size, exported.Difference)
			})
		},
	}
	command.Flags().StringVar(&f.out, "out", "", "the file to write")
	command.Flags().BoolVar(&f.sets, "sets", false, "take N×T×3×H×W, and give a vector for each set (the default with a learned aggregator)")
	command.Flags().StringVar(&f.size, "input-size", "", "take crops of this size, as 112x112 for insightface and OpenCV, whatever the model's own")
	command.Flags().BoolVar(&f.wholePhotos, "whole-photos", false, "take a photo, and find and align its faces as `embed` does (TorchScript only)")
	command.MarkFlagsMutuallyExclusive("sets", "input-size", "whole-photos")
	return require(command, "out")
}

func (f exportFlags) options() (options export.Options, err error) {
	format, known := map[string]export.Format{".pt": export.TorchScript, ".onnx": export.ONNX}[strings.ToLower(filepath.Ext(f.out))]
	if !known {
		return options, fmt.Errorf("--out %s: end it with .pt for TorchScript or .onnx for ONNX", f.out)
	}
	if f.wholePhotos && format != export.TorchScript {
		return options, errors.New("--whole-photos is for TorchScript: end --out with .pt")
	}
	options = export.Options{Format: format, Sets: f.sets}
	if f.size != "" {
		options.Crops, err = parseSize(f.size)
	}
	return options, err
}

func (a *app) export(m *model.Model, options export.Options, wholePhotos bool) (*export.Result, error) {
	if !wholePhotos {
		return export.Model(m, options)
	}
	return export.WholePhotos(m, a.detector)
}
