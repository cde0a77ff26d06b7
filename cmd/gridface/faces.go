package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/internal/embed"
)

// faceFlags say how photos become aligned faces.
type faceFlags struct {
	landmarks string
	aligned   bool
}

func (f *faceFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.landmarks, "landmarks", "", "a CSV file of path,x1,y1 … x5,y5 to align the faces by")
	command.Flags().BoolVar(&f.aligned, "aligned", false, "the images are aligned face crops, so no detector is needed")
	command.MarkFlagsMutuallyExclusive("landmarks", "aligned")
}

func (f faceFlags) faces() embed.Faces {
	return embed.Faces{Landmarks: f.landmarks, Aligned: f.aligned}
}

func (a *app) loader(f faceFlags, crop config.Input, cacheBytes int) *load.Loader {
	return f.faces().NewLoader(crop, a.detector, cacheBytes)
}

// videos cuts videos for a job without a model.
func (a *app) videos() embed.Videos {
	return embed.Videos{Detector: a.detector, Settings: a.settings.Video}
}

// dataFlags name a data set.
type dataFlags struct {
	faceFlags
	root, people string
}

func (f *dataFlags) addTo(command *cobra.Command) {
	f.faceFlags.addTo(command)
	command.Flags().StringVar(&f.root, "data", "", "a folder with one sub-folder for each person, a list of paths and labels, or an insightface .rec pack")
	command.Flags().StringVar(&f.people, "people", "", "a file that lists the people to keep, one on a line")
}

func (a *app) findPeople(ctx context.Context, f dataFlags) (people data.People, skipped []error, err error) {
	source := embed.Dataset{Faces: f.faces(), Root: f.root, People: f.people}
	return source.FindPeople(ctx, a.videos(), a.settings.Data.MaxUnreadable, a.progress())
}

// noiseValue is a flag that refuses what is not a usable deviation.
type noiseValue float64

func (n *noiseValue) String() string { return fmt.Sprint(float64(*n)) }
func (*noiseValue) Type() string     { return "float" }

func (n *noiseValue) Set(text string) error {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value >= 0 && value <= 0.5) {
		return errors.New("it is a share of the eye distance, from 0 to 0.5")
	}
	*n = noiseValue(value)
	return nil
}

func addNoiseFlag(command *cobra.Command, noise *float64) {
	command.Flags().Var((*noiseValue)(noise), "landmark-noise", "misalign the faces: each landmark's deviation, in eye distances")
}
