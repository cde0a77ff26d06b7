package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/model/published"
)

func (a *app) modelsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "models", Short: "List the published models whose names can stand for MODEL", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			models := published.Models()
			return a.print(models, func(w io.Writer) {
				for _, m := range models {
					fmt.Fprintf(w, "%s: %.0f MB, %s, %.2f%% on LFW\n  %s\n", m.Name, float64(m.Bytes)/1e6, m.Licence, m.LFW, m.Description)
				}
				fmt.Fprintln(w, "\nEach is downloaded from its publisher on first use. For others: gridface import hf://OWNER/REPOSITORY/FILE.onnx --out MODEL")
			})
		},
	}
}
