package load

import (
	"errors"
	"fmt"
	"image"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/seeded"
)

const (
	sampleSize = 32
	// A folder with fewer files than this is searched file by file.
	largeFolder = 4 * sampleSize
)

// batchOfCrops is the images of one size below one folder.
type batchOfCrops struct {
	root string
	size config.Input
}

// rootOf is the folder that the user named.
func rootOf(p data.Photo) string { return filepath.Clean(strings.TrimSuffix(p.Path, p.Name)) }

// Inspect looks at a sample of a job's photos before they are loaded. It refuses landmarks or --aligned that plainly
// do not fit them, and lets a large folder whose sample lies on the template pass as crops, without more detection.
func (l *Loader) Inspect(photos []data.Photo) error {
	if l.alignment.Finder == nil || len(photos) == 0 || photos[0].IsPacked() {
		return nil
	}
	if l.alignment.AsTheyAre || l.alignment.ByLandmarks {
		return l.CheckFit(photos)
	}
	byRoot := map[string][]data.Photo{}
	for _, photo := range photos {
		if photo.Landmarks == nil && photo.Content == nil && !photo.IsVideo() && !l.isInMarkedFolder(photo) {
			byRoot[rootOf(photo)] = append(byRoot[rootOf(photo)], photo)
		}
	}
	for root, below := range byRoot {
		if len(below) < largeFolder {
			continue
		}
		if err := l.sampleCrops(root, below); err != nil {
			return err
		}
	}
	return nil
}

// lookAtSample collects what look says of some of the photos. Unreadable ones are left for loading to report.
func lookAtSample[T any](photos []data.Photo, look func(image.Image, data.Photo) (T, error)) ([]T, error) {
	// One from each stretch of the list, at a random place, so that no pattern in the names can hide a kind of file.
	count := min(len(photos), sampleSize)
	results := make([][]T, count)
	err := parallel.For(count, func(i int) error {
		stretch := photos[i*len(photos)/count : (i+1)*len(photos)/count]
		photo := stretch[seeded.Random(0, "sample", i).IntN(len(stretch))]
		if photo.IsVideo() || photo.Face != nil {
			return nil
		}
		err := photo.WithPicture(func(picture image.Image, _ []byte) error {
			result, err := look(picture, photo)
			results[i] = []T{result}
			return err
		})
		if fault.IsFatal(err) {
			return err
		}
		return nil
	})
	return slices.Concat(results...), err
}

// sampleCrops trusts the files of a size if most of the sample are crops of that size, and none is a whole photo.
func (l *Loader) sampleCrops(root string, photos []data.Photo) error {
	type sighting struct {
		size            config.Input
		isCrop, isWhole bool
	}
	sightings, err := lookAtSample(photos, func(picture image.Image, _ data.Photo) (sighting, error) {
		seen := sighting{size: align.SizeOf(picture)}
		if !l.hasCropSize(seen.size) {
			return seen, nil
		}
		found, err := l.alignment.Finder.Find(picture, detect.Search{Steady: true})
		seen.isCrop = len(found) > 0 && l.isCropOf(picture, found[0])
		seen.isWhole = isMisfit(align.RoughlyAt(align.Template(seen.size)), found)
		return seen, err
	})
	crops := map[config.Input]int{}
	hasWhole := false
	for _, seen := range sightings {
		hasWhole = hasWhole || seen.isWhole
		if seen.isCrop {
			crops[seen.size]++
		}
	}
	for size, count := range crops {
		// The detector misses, or places differently, some of the profiles in real crops.
		if !hasWhole && 3*count >= 2*sampleSize {
			l.sampledCrops.Store(batchOfCrops{root, size}, true)
		}
	}
	return err
}

// isMisfit reports whether a picture plainly shows a face, and none in the expected place.
func isMisfit(expected align.Place, found []align.Detection) bool {
	const plainScore = 0.85
	isPlain := func(d align.Detection) bool { return d.Score >= plainScore }
	return slices.ContainsFunc(found, isPlain) && !slices.ContainsFunc(found, expected)
}

// ErrMisfit means that given landmarks, or the word that pictures are crops, disagree with the pictures.
var ErrMisfit = errors.New("does not fit")

// CheckFit refuses landmarks or --aligned that do not fit most of a sample of the photos.
func (l *Loader) CheckFit(photos []data.Photo) error {
	if !l.alignment.AsTheyAre && !l.alignment.ByLandmarks {
		return nil
	}
	misfits, err := lookAtSample(photos, func(picture image.Image, photo data.Photo) (error, error) {
		misfit := l.CheckPicture(picture, photo)
		if errors.Is(misfit, ErrMisfit) {
			return fault.Unreadable{Path: photo.String(), Cause: misfit}, nil
		}
		return nil, misfit
	})
	looked := len(misfits)
	misfits = slices.DeleteFunc(misfits, func(misfit error) bool { return misfit == nil })
	switch {
	case err != nil || 2*len(misfits) <= looked:
		return err
	case looked == 1:
		return misfits[0]
	}
	return fmt.Errorf("%w (so it is for %d of the %d files that were looked at)", misfits[0], len(misfits), looked)
}

// CheckPicture is CheckFit for one picture. It uses the detector only if that needs no download.
func (l *Loader) CheckPicture(picture image.Image, photo data.Photo) error {
	var expected align.Place
	var misfit error
	switch {
	case photo.Content != nil && photo.Landmarks != nil: // a video's frame, with our own landmarks
		return nil
	case photo.Landmarks != nil:
		expected = align.AtLandmarks(*photo.Landmarks)
		misfit = fmt.Errorf("--landmarks %w: its face is not at its landmarks; give them in this picture's pixels, or leave the flag out", ErrMisfit)
	case l.alignment.AsTheyAre:
		expected = align.RoughlyAt(align.TemplateIn(align.SizeOf(picture), l.Crop))
		misfit = fmt.Errorf("--aligned %w: it is not an upright, close crop of its face; leave the flag out, and faces are detected", ErrMisfit)
	default:
		return nil
	}
	if !l.alignment.Finder.IsAtHand() {
		return nil
	}
	// Small faces are sought only if the large ones do not match.
	for _, all := range []bool{false, true} {
		found, err := l.alignment.Finder.Find(picture, detect.Search{Steady: true, All: all})
		if err != nil || !isMisfit(expected, found) {
			return err
		}
	}
	return misfit
}
