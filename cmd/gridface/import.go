package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/convert"
	"github.com/gridface/gridface/model/published"
)

// ifGiven is nil for a flag that the user left alone.
func ifGiven[T any](c *cobra.Command, flag string, value T) *T {
	if c.Flags().Changed(flag) {
		return &value
	}
	return nil
}

func parseSize(text string) (size config.Input, err error) {
	width, height, found := strings.Cut(strings.ToLower(text), "x")
	if !found {
		height = width
	}
	_, err = fmt.Sscanf(width+" "+height+"\n", "%d %d\n", &size.Width, &size.Height)
	if err != nil || min(size.Width, size.Height) < 32 || max(size.Width, size.Height) > 1024 {
		return size, fmt.Errorf("--input-size %s: write the width, then the height, each from 32 to 1024, as 96x112", text)
	}
	return size, nil
}

// levelsFlag takes one number or three.
type levelsFlag config.Levels

func (f *levelsFlag) String() string { return config.Levels(*f).String() }
func (f *levelsFlag) Type() string   { return "levels" }

func (f *levelsFlag) Set(text string) error {
	levels, err := config.ParseLevels(text)
	*f = levelsFlag(levels)
	return err
}

func (a *app) importCommand() *cobra.Command {
	var out, size string
	mean, std := levelsFlag(config.Grey(127.5)), levelsFlag(config.Grey(127.5))
	var bgr bool
	command := &cobra.Command{
		Use: "import FILE --out MODEL", Args: cobra.ExactArgs(1),
		Short: "Convert ONNX, TorchScript, or a checkpoint of arcface_torch, AdaFace or CVLface",
		Long:  "Convert an ONNX model, a TorchScript module, or a checkpoint of arcface_torch, AdaFace or CVLface.\nTorchScript is code: import it only from a source that you trust.",
		RunE: func(c *cobra.Command, args []string) error {
			input, err := parseSize(size)
			if err != nil {
				return err
			}
			if err := a.outputs.Claim(out, out+model.PeopleEnding); err != nil {
				return err
			}
			file, err := published.Import(c.Context(), args[0], convert.Preprocessing{
				Input: ifGiven(c, "input-size", input), Mean: ifGiven(c, "mean", config.Levels(mean)), Std: ifGiven(c, "std", config.Levels(std)),
				BGR: ifGiven(c, "bgr", bgr),
			})
			if err != nil {
				return err
			}
			if err := file.WriteWithoutPeople(out); err != nil {
				return err
			}
			return a.print(file.Card, func(w io.Writer) {
				b := file.Card.Backbone
				order := map[bool]string{false: "RGB", true: "BGR"}
				fmt.Fprintf(w, "%s: %s, from %d×%d %s as (pixel − %v) / %v to %d values\n",
					out, b.Name, file.Card.Input.Width, file.Card.Input.Height, order[b.BGR], b.Mean, b.Std, b.Features)
			})
		},
	}
	command.Flags().StringVar(&out, "out", "", "the model file to write")
	command.Flags().StringVar(&size, "input-size", "112x112", "width x height; needed for a network that runs on several sizes")
	command.Flags().Var(&mean, "mean", "the network takes (pixel − mean) / std, for pixels in 0–255; one number, or R,G,B")
	command.Flags().Var(&std, "std", "see --mean")
	command.Flags().BoolVar(&bgr, "bgr", false, "the network takes blue first (the default for AdaFace)")
	return require(command, "out")
}
