package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/data/synthetic"
)

func (a *app) synthCommand() *cobra.Command {
	var out string
	var people, photos int
	var seed uint64
	command := &cobra.Command{
		Use: "synth --out DIR", Short: "Draw synthetic faces to try things on", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if people < 1 || photos < 1 {
				return errors.New("--people and --photos must be at least 1")
			}
			if entries, _ := os.ReadDir(out); len(entries) > 0 && !a.force {
				return fmt.Errorf("%s is not empty: choose another folder, or write into it with --force", out)
			}
			if err := synthetic.Write(out, people, photos, seed); err != nil {
				return err
			}
			return a.print(map[string]any{"folder": out, "people": people, "photos": people * photos}, func(w io.Writer) {
				fmt.Fprintf(w, "%s: %d synthetic photos of %d made-up people\n", out, people*photos, people)
			})
		},
	}
	command.Flags().StringVar(&out, "out", "", "the folder to fill")
	command.Flags().IntVar(&people, "people", 100, "how many people")
	command.Flags().IntVar(&photos, "photos", 8, "how many photos of each")
	command.Flags().Uint64Var(&seed, "seed", 0, "another seed gives other people")
	return require(command, "out")
}
