package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
)

// faceFlags say how photos become aligned faces.
type faceFlags struct {
	landmarks string
	aligned   bool
}

func (f *faceFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.landmarks, "landmarks", "", "a CSV file of path,x1,y1 … x5,y5 to align the faces by")
	command.Flags().BoolVar(&f.aligned, "aligned", false, "take the images as face crops, whatever their size")
	command.MarkFlagsMutuallyExclusive("landmarks", "aligned")
}

func (a *app) loader(f faceFlags, crop config.Input, cacheBytes int) *data.Loader {
	return data.NewLoader(crop, data.Alignment{ByLandmarks: f.landmarks != "", AsTheyAre: f.aligned, Finder: a.detector}, cacheBytes)
}

// findInputs lists the sets to embed, with the videos cut into tracks, and the videos that gave none.
func (a *app) findInputs(ctx context.Context, f faceFlags, inputs []string, asSets bool) (sets []data.Set, skipped []error, err error) {
	landmarks, err := data.ReadLandmarks(f.landmarks)
	if err == nil {
		sets, err = data.FindInputs(inputs, asSets, landmarks)
	}
	if err != nil {
		return nil, nil, err
	}
	return a.detector.SetsWithFrames(ctx, sets, a.settings.Video)
}

// dataFlags name a data set.
type dataFlags struct {
	faceFlags
	root, people string
}

func (f *dataFlags) addTo(command *cobra.Command) {
	f.faceFlags.addTo(command)
	command.Flags().StringVar(&f.root, "data", "", "a folder with one sub-folder for each person, or an insightface .rec pack")
	command.Flags().StringVar(&f.people, "people", "", "a file that lists the people to keep, one on a line")
}

func (a *app) findPeople(ctx context.Context, f dataFlags) (people data.People, skipped []error, err error) {
	landmarks, err := data.ReadLandmarks(f.landmarks)
	if err == nil {
		people, err = data.FindPeople(f.root, f.people, landmarks)
	}
	if err != nil {
		return nil, nil, err
	}
	return a.cutVideos(ctx, people)
}

func (a *app) cutVideos(ctx context.Context, people data.People) (data.People, []error, error) {
	people, skipped, err := a.detector.PeopleWithFrames(ctx, people, a.settings, a.progress())
	warnSkipped(skipped)
	return people, skipped, err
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
