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
	"github.com/gridface/gridface/model"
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

// judge lets a model say which of a video's tracks are one person. It needs Close.
func (a *app) judge(m *model.Model) *embed.Judge {
	return embed.NewJudge(m, load.Alignment{}, a.detector, a.settings.Video)
}

// inputs are the files that a command names, ready to be embedded.
type inputs struct {
	sets       []data.Set // with the videos cut into tracks
	skipped    []error    // the videos that gave none
	passedOver int        // files that are no images or videos
	loader     *load.Loader
}

func (a *app) findInputs(ctx context.Context, f faceFlags, m *model.Model, paths []string, asSets bool) (*inputs, error) {
	landmarks, err := data.ReadLandmarks(f.landmarks)
	if err != nil {
		return nil, err
	}
	sets, passedOver, err := data.ListInputs(paths, asSets, landmarks)
	if err != nil {
		return nil, err
	}
	found := &inputs{passedOver: len(passedOver), loader: a.loader(f, m.Input, 0)}
	if err := found.loader.Inspect(data.PhotosOf(sets)); err != nil {
		return nil, err
	}
	judge := a.judge(m)
	defer judge.Close()
	found.sets, found.skipped, err = judge.Videos.SetsWithFrames(ctx, sets)
	return found, err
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
	source := embed.Dataset{Faces: f.faces(), Root: f.root, People: f.people}
	return source.FindPeople(ctx, a.videos(), a.settings.Data.MaxUnreadable, a.progress())
}

func (a *app) cutVideos(ctx context.Context, videos embed.Videos, people data.People) (data.People, []error, error) {
	people, skipped, err := videos.PeopleWithFrames(ctx, people, a.settings.Data.MaxUnreadable, a.progress())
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
