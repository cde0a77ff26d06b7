// Package prepare turns photos and videos into a folder of aligned crops, once.
package prepare

import (
	"context"
	"errors"
	"fmt"
	"image"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/filename"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/picture"
	"github.com/gridface/gridface/internal/progress"
)

// Crop is the size of what is written: a standard one, which every command takes as it is in a marked folder.
var Crop = config.Input{Width: 112, Height: 112}

// The files beside the crops.
const (
	LandmarksName = "landmarks.csv"
	SkippedName   = "skipped.txt"
	SheetName     = data.SheetName
)

// Files lists those beside the crops in a folder.
func Files(out string) []string {
	return []string{filepath.Join(out, LandmarksName), filepath.Join(out, SkippedName), filepath.Join(out, SheetName)}
}

// Job describes what to prepare.
type Job struct {
	Inputs    []string
	Landmarks *data.LandmarkTable
	Out       string
	Force     bool // do everything again, in a folder that may hold other files
	Loader    *load.Loader
	Videos    embed.Videos
	Progress  progress.Display
}

// Result counts files.
type Result struct {
	Files   int `json:"files"`
	Crops   int `json:"crops"`
	Skipped int `json:"skipped"`
	Reused  int `json:"done_before"`
	Removed int `json:"removed_crops"` // of files that were moved, deleted or replaced
}

// Run crops the main face of each file that has not been done yet, keeping the layout of the folders.
func (j Job) Run(ctx context.Context) (*Result, error) {
	j.Out = filepath.Clean(j.Out) // as joining a name to it does
	found, err := j.list()
	if err != nil {
		return nil, err
	}
	if err := checkUntouched(found.sources, j.targets(found.sources)); err != nil { // before the folder gets a journal
		return nil, err
	}
	if err := j.inspect(found.sources); err != nil {
		return nil, err
	}
	log, err := openJournal(j.Out, j.Force)
	if err != nil {
		return nil, err
	}
	defer log.close()
	result := &Result{Files: len(found.sources)}
	if result.Removed, err = j.clearOutdated(found, log); err != nil {
		return nil, err
	}
	pending, err := j.pending(found.sources, log)
	if err != nil {
		return nil, err
	}
	result.Reused = len(found.sources) - len(pending)
	if err := data.MarkCrops(j.Out); err != nil {
		return nil, err
	}
	bar := j.Progress.Start("preparing", result.Reused, len(found.sources))
	defer bar.Close()
	before := maps.Clone(log.done)
	err = parallel.For(len(pending), func(i int) error {
		e, err := j.crop(ctx, pending[i])
		if err != nil {
			return err
		}
		bar.Advance(1, len(e.Crops))
		return errors.Join(j.removeReplaced(before[pending[i].Name], e), log.add(e), ctx.Err())
	})
	if err != nil {
		return nil, err
	}
	return result, j.summarise(found.sources, log.done, result)
}

func (j Job) inspect(sources []source) error {
	photos := make([]data.Photo, len(sources))
	for i, s := range sources {
		photos[i] = s.Photo
	}
	return j.Loader.Inspect(photos)
}

// pending lists the sources that have no current crops.
func (j Job) pending(sources []source, log *journal) (pending []source, err error) {
	for _, s := range sources {
		e := log.done[s.Name]
		if j.Force || !e.isCurrent(s, j.Out) {
			pending = append(pending, s)
		} else if string(e.Origin) != s.origin { // its input has moved
			e.Origin = filename.Name(s.origin)
			err = errors.Join(err, log.add(e))
		}
	}
	return pending, err
}

func (j Job) crop(ctx context.Context, s source) (entry, error) {
	e := entry{Name: filename.Name(s.Name), Origin: filename.Name(s.origin), Stamp: s.stamp}
	if cropName(s.Name) == SheetName {
		e.Skipped = fmt.Sprintf("%s: its crop would have the name of the sheet; rename it", s.Path)
		return e, nil
	}
	frames, skipped, err := j.Videos.WithFrames(ctx, []data.Photo{s.Photo})
	if err != nil {
		return e, err
	}
	for _, frame := range frames {
		face, err := j.Loader.Load(frame)
		if fault.IsFatal(err) {
			return e, err
		} else if err != nil {
			skipped = append(skipped, err)
			continue
		}
		pixels := make([]byte, Crop.Bytes())
		face.Render(align.View{}, pixels)
		crop := written{filename.Name(cropName(frame.Name)), face.LandmarksIn(align.View{}).Pairs()}
		if err := media.WriteJPEG(crop.path(j.Out), media.ToImage(pixels, Crop.Width, Crop.Height)); err != nil {
			return e, err
		}
		e.Crops = append(e.Crops, crop)
	}
	if len(e.Crops) == 0 {
		e.Skipped = skipped[0].Error()
	}
	return e, nil
}

// summarise counts this job's sources, and writes the files beside the crops, which cover those of earlier inputs too.
func (j Job) summarise(sources []source, done map[string]entry, result *Result) error {
	const mostShown = 120
	for _, s := range sources {
		result.Crops += len(done[s.Name].Crops)
		if done[s.Name].Skipped != "" {
			result.Skipped++
		}
	}
	var crops []data.Photo
	var skipped strings.Builder
	for _, name := range slices.Sorted(maps.Keys(done)) {
		if cause := done[name].Skipped; cause != "" {
			fmt.Fprintln(&skipped, cause)
		}
		for _, crop := range done[name].Crops {
			if !crop.isMissing(j.Out) {
				crops = append(crops, crop.photo(j.Out))
			}
		}
	}
	if err := atomicfile.WriteBytes(filepath.Join(j.Out, SkippedName), []byte(skipped.String())); err != nil {
		return err
	}
	if result.Crops == 0 {
		return fmt.Errorf("no file gave a face; %s has the causes", filepath.Join(j.Out, SkippedName))
	}
	shown := make([]image.Image, min(len(crops), mostShown))
	for i := range shown {
		var err error
		crop := crops[i*len(crops)/len(shown)]
		if shown[i], err = crop.Decode(); err != nil {
			return fault.Unreadable{Path: crop.Path, Cause: err}
		}
	}
	return errors.Join(data.WriteLandmarks(filepath.Join(j.Out, LandmarksName), crops), media.WriteJPEG(filepath.Join(j.Out, SheetName), picture.Sheet(shown)))
}
