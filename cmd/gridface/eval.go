package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/pipeline"
)

func (a *app) evalCommand() *cobra.Command {
	var flags dataFlags
	var noise float64
	command := &cobra.Command{
		Use: "eval MODEL", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			m, _, err := a.openModel(args[0])
			if err != nil {
				return err
			}
			people, err := flags.findPeople()
			if err != nil {
				return err
			}
			var shots []data.Shot
			var labels []int
			for l, p := range people {
				for i := range p.Photos {
					shots = append(shots, data.Shot{Photo: &p.Photos[i], View: data.View{Misalignment: data.Misalign(data.Random(0, p.Photos[i].Name, 0), m.Input, noise)}})
					labels = append(labels, l)
				}
			}
			f, err := pipeline.Pipeline{Model: m, Loader: flags.loader(m.Input, 0), Mirror: true}.AllFeatures(c.Context(), shots)
			if err != nil {
				return err
			}
			for i := range f {
				f[i] = model.Unit(f[i])
			}
			v, err := eval.AllPairs(c.Context(), m.Device, eval.Vectors{Rows: f}, labels).Verify()
			if err != nil {
				return err
			}
			return a.print(v, func(w io.Writer) { fmt.Fprintln(w, *v.TARAtFAR["1e-2"], *v.TARAtFAR["1e-3"]) })
		},
	}
	flags.addTo(command)
	command.Flags().Float64Var(&noise, "landmark-noise", 0, "")
	return command
}
