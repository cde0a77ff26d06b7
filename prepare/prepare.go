// Package prepare turns photos and videos into a folder of aligned crops, once.
package prepare

import (
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/detect"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/progress"
	"github.com/gridface/gridface/picture"
)

// Crop is the size of what is written: a standard one, which every command takes as it is.
var Crop = config.Input{Width: 112, Height: 112}

// The files beside the crops.
const (
	LandmarksName = "landmarks.csv"
	SkippedName   = "skipped.txt"
	SheetName     = "sheet.jpg"
)

// Job describes what to prepare.
type Job struct {
	Inputs    []string
	Landmarks *data.LandmarkTable
	Out       string
	Force     bool // do everything again, in a folder that may hold other files
	Loader    *data.Loader
	Detector  *detect.Detector
	Video     config.Video
	Progress  progress.Display
}

// Result counts files.
type Result struct {
	Files   int `json:"files"`
	Crops   int `json:"crops"`
	Skipped int `json:"skipped"`
	Reused  int `json:"done_before"`
}

// Run crops the main face of each file that has not been done yet, keeping the layout of the folders.
func (j Job) Run(ctx context.Context) (*Result, error) {
	sources, err := j.sources()
	if err != nil {
		return nil, err
	}
	log, err := openJournal(j.Out, j.Force)
	if err != nil {
		return nil, err
	}
	defer log.close()
	entries, result := make([]entry, len(sources)), &Result{Files: len(sources)}
	var pending []int
	for i, source := range sources {
		if entries[i] = log.done[source.Name]; !entries[i].isCurrent(source, j.Out) {
			pending = append(pending, i)
		}
	}
	result.Reused = len(sources) - len(pending)
	bar := j.Progress.Start("preparing", result.Reused, len(sources))
	defer bar.Close()
	err = data.Parallel(len(pending), func(n int) (err error) {
		i := pending[n]
		if entries[i], err = j.crop(ctx, sources[i], entries[i]); err != nil {
			return err
		}
		bar.Advance(1, len(entries[i].Crops))
		return errors.Join(log.add(entries[i]), ctx.Err())
	})
	if err != nil {
		return nil, err
	}
	return result, j.summarise(entries, result)
}

// sources names each file by its path below the one input, or below the folder that holds its input.
func (j Job) sources() (sources []data.Photo, err error) {
	sets, err := data.FindInputs(j.Inputs, true, j.Landmarks)
	if err != nil {
		return nil, err
	}
	out, err := filepath.Abs(j.Out)
	taken := map[string]string{}
	for _, set := range sets {
		input, _ := filepath.Abs(set.Name) // as for out
		if within, _ := filepath.Rel(input, out); filepath.IsLocal(within) {
			return nil, fmt.Errorf("--out %s is inside the input %s: choose a folder beside it", j.Out, set.Name)
		}
		for _, photo := range set.Photos {
			if len(sets) > 1 && photo.Path != set.Name {
				photo.Name = filepath.Join(filepath.Base(input), photo.Name)
			}
			if other, clash := taken[cropName(photo.Name)]; clash {
				return nil, fmt.Errorf("%s and %s would both become %s: prepare them into different folders", other, photo.Path, cropName(photo.Name))
			}
			if target, _ := filepath.Abs(photo.Path); target == filepath.Join(out, cropName(photo.Name)) {
				return nil, fmt.Errorf("the crop of %s would replace it: choose another --out", photo.Path)
			}
			taken[cropName(photo.Name)], sources = photo.Path, append(sources, photo)
		}
	}
	return sources, err
}

func cropName(name string) string { return strings.TrimSuffix(name, ".jpg") + ".jpg" }

func (j Job) crop(ctx context.Context, source data.Photo, before entry) (entry, error) {
	for _, old := range before.Crops { // the source has changed
		if err := os.Remove(filepath.Join(j.Out, old.Name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return before, err
		}
	}
	e := entry{Name: source.Name, Stamp: stamp(source)}
	frames, skipped, err := j.Detector.WithFrames(ctx, []data.Photo{source}, j.Video)
	if err != nil {
		return e, err
	}
	for _, frame := range frames {
		face, err := j.Loader.Load(frame)
		if data.IsFatal(err) {
			return e, err
		} else if err != nil {
			skipped = append(skipped, err)
			continue
		}
		pixels, name := make([]byte, Crop.Bytes()), cropName(frame.Name)
		face.Render(data.View{}, pixels)
		if err := writeJPEG(filepath.Join(j.Out, name), data.ToImage(pixels, Crop.Width, Crop.Height)); err != nil {
			return e, err
		}
		e.Crops = append(e.Crops, written{name, face.LandmarksIn(data.View{}).Pairs()})
	}
	if len(e.Crops) == 0 {
		e.Skipped = skipped[0].Error()
	}
	return e, nil
}

func writeJPEG(path string, picture image.Image) error {
	return atomicfile.Write(path, func(w io.Writer) error { return jpeg.Encode(w, picture, &jpeg.Options{Quality: 95}) })
}

func (j Job) summarise(entries []entry, result *Result) error {
	const mostShown = 120
	var crops []data.Photo
	var skipped strings.Builder
	for _, e := range entries {
		if e.Skipped != "" {
			result.Skipped++
			fmt.Fprintln(&skipped, e.Skipped)
		}
		for _, crop := range e.Crops {
			crops = append(crops, crop.photo(j.Out))
		}
	}
	if err := atomicfile.WriteBytes(filepath.Join(j.Out, SkippedName), []byte(skipped.String())); err != nil {
		return err
	}
	if result.Crops = len(crops); len(crops) == 0 {
		return fmt.Errorf("no file gave a face; %s has the causes", filepath.Join(j.Out, SkippedName))
	}
	shown := make([]image.Image, min(len(crops), mostShown))
	for i := range shown {
		var err error
		crop := crops[i*len(crops)/len(shown)]
		if shown[i], err = crop.Decode(); err != nil {
			return data.Unreadable{Path: crop.Path, Cause: err}
		}
	}
	return errors.Join(data.WriteLandmarks(filepath.Join(j.Out, LandmarksName), crops), writeJPEG(filepath.Join(j.Out, SheetName), picture.Sheet(shown)))
}
