package load

import (
	"errors"
	"image"
	"path/filepath"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/internal/parallel"
)

// Alignment says how photos without landmarks of their own are taken.
type Alignment struct {
	ByLandmarks bool   // a landmarks file was given, so a photo that it lacks is an error
	AsTheyAre   bool   // photos of any size are crops
	Finder      Finder // for the rest
	Rated       bool   // faces get a Rating, which verdicts need
}

// Finder detects faces. It is safe for many goroutines.
type Finder interface {
	Find(photo image.Image, search detect.Search) ([]align.Detection, error)
	// Glance gives the faces of a small picture, however doubtful.
	Glance(picture image.Image) ([]align.Detection, error)
	// IsAtHand reports whether Find would work without a download.
	IsAtHand() bool
}

// Faces cuts the main face from a photo's picture, or all faces with the most prominent first.
func (l *Loader) Faces(picture image.Image, photo data.Photo, all bool) ([]*align.Face, error) {
	faces, err := l.cut(picture, photo, all)
	if err != nil || !l.alignment.Rated {
		return faces, err
	}
	return faces, parallel.For(len(faces), func(i int) error { return l.rate(faces[i], picture) })
}

// cut is the one place that decides between given landmarks, a ready crop and detection.
func (l *Loader) cut(picture image.Image, photo data.Photo, all bool) ([]*align.Face, error) {
	switch {
	case photo.Landmarks != nil:
		return only(align.NewFace(picture, *photo.Landmarks, l.Crop))
	case l.alignment.ByLandmarks && photo.Path != "":
		return nil, errors.New("the landmarks file has no row for it; its paths must be relative to the data folder")
	case l.isKnownCrop(photo, align.SizeOf(picture)):
		return only(align.NewReadyFace(picture, l.Crop, l.alignment.AsTheyAre), nil)
	case photo.Central:
		return only(l.centralFace(picture, photo))
	}
	found, err := l.alignment.Finder.Find(picture, detect.Search{All: all, Steady: true})
	if err != nil {
		return nil, err
	}
	if len(found) > 0 && l.isCropOf(picture, found[0]) {
		return only(align.NewReadyFace(picture, l.Crop, false), nil)
	}
	if all {
		var faces []*align.Face
		for _, detection := range found {
			faces = append(faces, align.DetectedFace(picture, detection, l.Crop))
		}
		return faces, nil
	}
	main, err := detect.Dominant(found, picture.Bounds())
	if err != nil {
		return nil, err
	}
	face := align.DetectedFace(picture, main, l.Crop)
	if len(found) > 1 {
		face.Among = len(found)
	}
	return only(face, nil)
}

func only(face *align.Face, err error) ([]*align.Face, error) {
	if err != nil {
		return nil, err
	}
	return []*align.Face{face}, nil
}

// centralFace never gives up on a benchmark's photo, whose pairs must not be dropped.
func (l *Loader) centralFace(picture image.Image, photo data.Photo) (*align.Face, error) {
	rough := photo.Rough
	if rough != nil && !rough.Within(picture.Bounds()) {
		rough = nil
	}
	found, err := l.alignment.Finder.Find(picture, detect.Search{Steady: true, Doubtful: true, All: rough != nil})
	if err != nil {
		return nil, err
	}
	nearest, isFound := detect.NearestTo(rough, found, picture.Bounds())
	switch {
	case isFound && l.isCropOf(picture, nearest):
		return align.NewReadyFace(picture, l.Crop, false), nil
	case isFound:
		return align.DetectedFace(picture, nearest, l.Crop), nil
	}
	l.undetected.Store(photo.Path, true)
	if rough != nil {
		return align.NewFace(picture, *rough, l.Crop)
	}
	return align.NewReadyFace(picture, l.Crop, true), nil
}

// Undetected counts the benchmark's images in which the face was not found, so that they were cropped by guess.
func (l *Loader) Undetected() (count int) {
	for range l.undetected.Range {
		count++
	}
	return count
}

// hasCropSize is needed of a crop that the user has not declared, and is never enough.
func (l *Loader) hasCropSize(size config.Input) bool {
	return size == l.ownSize || align.IsStandardCrop(size)
}

// isKnownCrop reports whether a photo is a crop without a look at its face.
func (l *Loader) isKnownCrop(photo data.Photo, size config.Input) bool {
	if l.alignment.AsTheyAre || photo.IsPacked() {
		return true
	}
	if !l.hasCropSize(size) || photo.Path == "" {
		return false
	}
	_, isSampled := l.sampledCrops.Load(batchOfCrops{rootOf(photo), size})
	isInBinPack := photo.Content != nil
	return isSampled || isInBinPack || l.isInMarkedFolder(photo)
}

// isCropOf reports whether a picture is a crop whose face is seen to lie on the template.
func (l *Loader) isCropOf(picture image.Image, face align.Detection) bool {
	// Two detectors disagree by less than this on a face, in eye distances.
	const tolerance = 0.2
	size := align.SizeOf(picture)
	return l.hasCropSize(size) && align.Displacement(align.Template(size), face.Landmarks) < tolerance
}

// TakeAllFoldersAsMarked makes every crop-sized image a crop. It must come before any loading.
func (l *Loader) TakeAllFoldersAsMarked() { l.allMarked = true }

func (l *Loader) isInMarkedFolder(photo data.Photo) bool {
	if l.allMarked {
		return true
	}
	folder := filepath.Dir(photo.Path)
	marked, isKnown := l.markedFolders.Load(folder)
	if !isKnown {
		marked = data.IsMarked(folder)
		l.markedFolders.Store(folder, marked)
	}
	return marked.(bool)
}
