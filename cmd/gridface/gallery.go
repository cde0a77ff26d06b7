package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/face/gallery"
)

func (a *app) galleryCommand() *cobra.Command {
	command := &cobra.Command{Use: "gallery", Short: "Enrol, list and remove people"}
	command.AddCommand(a.enrolCommand(), &cobra.Command{
		Use: "list GALLERY", Short: "List everyone", Args: cobra.ExactArgs(1),
		RunE: withGallery(func(c *cobra.Command, g *gallery.Gallery, _ []string) error {
			people, err := g.List(c.Context())
			if err != nil {
				return err
			}
			return a.print(people, func(w io.Writer) {
				for _, person := range people {
					fmt.Fprintf(w, "%s\t%d\n", person.Name, person.Vectors)
				}
			})
		}),
	}, &cobra.Command{
		Use: "remove GALLERY NAME", Short: "Erase a person's vectors", Args: cobra.ExactArgs(2),
		RunE: withGallery(func(c *cobra.Command, g *gallery.Gallery, args []string) error {
			removed, err := g.Remove(c.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(map[string]any{"name": args[0], "removed": removed}, func(w io.Writer) {
				fmt.Fprintf(w, "erased %d vectors of %s\n", removed, args[0])
			})
		}),
	})
	return command
}

func withGallery(run func(*cobra.Command, *gallery.Gallery, []string) error) func(*cobra.Command, []string) error {
	return func(c *cobra.Command, args []string) error {
		g, err := gallery.Open(args[0])
		if err != nil {
			return err
		}
		return errors.Join(run(c, g, args[1:]), g.Close())
	}
}
