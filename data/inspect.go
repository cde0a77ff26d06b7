package data

import (
	"errors"
	"fmt"
	"image"
	"math"
	"math/cmplx"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/config"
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

// root is the folder that the user named.
func (p Photo) root() string { return filepath.Clean(strings.TrimSuffix(p.Path, p.Name)) }

// PhotosOf lists the photos of all the sets.
func PhotosOf(sets []Set) (photos []Photo) {
	for _, set := range sets {
		photos = append(photos, set.Photos...)
	}
	return photos
}

// Inspect looks at a sample of a job's photos before they are loaded. It refuses landmarks or --aligned that plainly
// do not fit them, and lets a large folder whose sample lies on the template pass as crops, without more detection.
func (l *Loader) Inspect(photos []Photo) error {
	if l.alignment.Finder == nil || len(photos) == 0 || photos[0].IsPacked() {
		return nil
	}
	if l.alignment.AsTheyAre || l.alignment.ByLandmarks {
		return l.CheckFit(photos)
	}
	byRoot := map[string][]Photo{}
	for _, photo := range photos {
		if photo.Landmarks == nil && photo.Content == nil && !photo.IsVideo() && !l.isInMarkedFolder(photo) {
			byRoot[photo.root()] = append(byRoot[photo.root()], photo)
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
func lookAtSample[T any](photos []Photo, look func(image.Image, Photo) (T, error)) ([]T, error) {
	// One from each stretch of the list, at a random place, so that no pattern in the names can hide a kind of file.
	count := min(len(photos), sampleSize)
	results := make([][]T, count)
	err := Parallel(count, func(i int) error {
		stretch := photos[i*len(photos)/count : (i+1)*len(photos)/count]
		photo := stretch[Random(0, "sample", i).IntN(len(stretch))]
		if photo.IsVideo() || photo.Face != nil {
			return nil
		}
		err := photo.WithPicture(func(picture image.Image, _ []byte) error {
			result, err := look(picture, photo)
			results[i] = []T{result}
			return err
		})
		if IsFatal(err) {
			return err
		}
		return nil
	})
	return slices.Concat(results...), err
}

// sampleCrops trusts the files of a size if most of the sample are crops of that size, and none is a whole photo.
func (l *Loader) sampleCrops(root string, photos []Photo) error {
	type sighting struct {
		size            config.Input
		isCrop, isWhole bool
	}
	sample, err := lookAtSample(photos, func(picture image.Image, _ Photo) (sighting, error) {
		seen := sighting{size: sizeOf(picture)}
		if !l.hasCropSize(seen.size) {
			return seen, nil
		}
		found, err := l.alignment.Finder.Find(picture, Search{Steady: true})
		seen.isCrop = len(found) > 0 && l.isCropOf(picture, found[0])
		seen.isWhole = isMisfit(roughlyAt(Template(seen.size)), found)
		return seen, err
	})
	crops, hasWhole := map[config.Input]int{}, false
	for _, seen := range sample {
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

// place reports whether a face is where it is expected.
type place func(Detection) bool

// atLandmarks allows for what two detectors may disagree by, even on a profile.
func atLandmarks(expected Landmarks) place {
	return func(d Detection) bool { return displacement(expected, d.Landmarks) < 0.4 }
}

// roughlyAt allows for crops that are centred on the head, whose features move as it turns.
func roughlyAt(expected Landmarks) place {
	const mostZoom, mostTilt, mostEyeDistances = 1.55, math.Pi / 5, 1
	return func(d Detection) bool {
		zoom, tilt := cmplx.Polar(Fit(expected, arcFaceTemplate).Scale / Fit(d.Landmarks, arcFaceTemplate).Scale)
		return max(zoom, 1/zoom) < mostZoom && math.Abs(tilt) < mostTilt && displacement(expected, d.Landmarks) < mostEyeDistances
	}
}

// isMisfit reports whether a picture plainly shows a face, and none in the expected place.
func isMisfit(expected place, found []Detection) bool {
	const plainScore = 0.85
	isPlain := func(d Detection) bool { return d.Score >= plainScore }
	return slices.ContainsFunc(found, isPlain) && !slices.ContainsFunc(found, expected)
}

// ErrMisfit means that given landmarks, or the word that pictures are crops, disagree with the pictures.
var ErrMisfit = errors.New("does not fit")

// CheckFit refuses landmarks or --aligned that do not fit most of a sample of the photos.
func (l *Loader) CheckFit(photos []Photo) error {
	if !l.alignment.AsTheyAre && !l.alignment.ByLandmarks {
		return nil
	}
	faults, err := lookAtSample(photos, func(picture image.Image, photo Photo) (error, error) {
		fault := l.CheckPicture(picture, photo)
		if errors.Is(fault, ErrMisfit) {
			return Unreadable{photo.String(), fault}, nil
		}
		return nil, fault
	})
	looked := len(faults)
	faults = slices.DeleteFunc(faults, func(fault error) bool { return fault == nil })
	switch {
	case err != nil || 2*len(faults) <= looked:
		return err
	case looked == 1:
		return faults[0]
	}
	return fmt.Errorf("%w (so it is for %d of the %d files that were looked at)", faults[0], len(faults), looked)
}

// CheckPicture is CheckFit for one picture. It uses the detector only if that needs no download.
func (l *Loader) CheckPicture(picture image.Image, photo Photo) error {
	var expected place
	var fault error
	switch {
	case photo.Content != nil && photo.Landmarks != nil: // a video's frame, with our own landmarks
		return nil
	case photo.Landmarks != nil:
		expected = atLandmarks(*photo.Landmarks)
		fault = fmt.Errorf("--landmarks %w: its face is not at its landmarks; give them in this picture's pixels, or leave the flag out", ErrMisfit)
	case l.alignment.AsTheyAre:
		expected = roughlyAt(scaledToHeight(sizeOf(picture), l.Crop).all(Template(l.Crop)))
		fault = fmt.Errorf("--aligned %w: it is not an upright, close crop of its face; leave the flag out, and faces are detected", ErrMisfit)
	default:
		return nil
	}
	if !l.alignment.Finder.IsAtHand() {
		return nil
	}
	// Small faces are sought only if the large ones do not match.
	for _, all := range []bool{false, true} {
		found, err := l.alignment.Finder.Find(picture, Search{Steady: true, All: all})
		if err != nil || !isMisfit(expected, found) {
			return err
		}
	}
	return fault
}
