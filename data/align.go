package data

import (
	"errors"
	"image"
	"math"
	"math/cmplx"

	"github.com/gridface/gridface/config"
)

// Alignment says how photos without landmarks of their own are taken.
type Alignment struct {
	ByLandmarks bool   // a landmarks file was given, so a photo that it lacks is an error
	AsTheyAre   bool   // photos of any size are crops
	Finder      Finder // for the rest
	Rated       bool   // faces get a Rating, which verdicts need
}

// Faces cuts the main face from a photo's picture, or all faces with the most prominent first.
func (l *Loader) Faces(picture image.Image, photo Photo, all bool) ([]*Face, error) {
	faces, err := l.cut(picture, photo, all)
	if err != nil || !l.alignment.Rated {
		return faces, err
	}
	return faces, Parallel(len(faces), func(i int) error { return l.rate(faces[i], picture) })
}

// cut is the one place that decides between given landmarks, a ready crop and detection.
func (l *Loader) cut(picture image.Image, photo Photo, all bool) ([]*Face, error) {
	switch {
	case photo.Landmarks != nil:
		return only(NewFace(picture, *photo.Landmarks, l.Crop))
	case l.alignment.ByLandmarks && photo.Path != "":
		return nil, errors.New("the landmarks file has no row for it; its paths must be relative to the data folder")
	case l.isKnownCrop(photo, sizeOf(picture)):
		return only(NewReadyFace(picture, l.Crop, l.alignment.AsTheyAre), nil)
	case photo.Central:
		return only(l.centralFace(picture, photo))
	}
	found, err := l.alignment.Finder.Find(picture, Search{All: all, Steady: true})
	if err != nil {
		return nil, err
	}
	if len(found) > 0 && l.isCropOf(picture, found[0]) {
		return only(NewReadyFace(picture, l.Crop, false), nil)
	}
	if all {
		var faces []*Face
		for _, detection := range found {
			faces = append(faces, DetectedFace(picture, detection, l.Crop))
		}
		return faces, nil
	}
	main, err := Dominant(found, picture.Bounds())
	if err != nil {
		return nil, err
	}
	face := DetectedFace(picture, main, l.Crop)
	if len(found) > 1 {
		face.Among = len(found)
	}
	return only(face, nil)
}

func only(face *Face, err error) ([]*Face, error) {
	if err != nil {
		return nil, err
	}
	return []*Face{face}, nil
}

// centralFace never gives up on a benchmark's photo, whose pairs must not be dropped.
func (l *Loader) centralFace(picture image.Image, photo Photo) (*Face, error) {
	rough := photo.Rough
	if rough != nil && !rough.within(picture.Bounds()) {
		rough = nil
	}
	found, err := l.alignment.Finder.Find(picture, Search{Steady: true, Doubtful: true, All: rough != nil})
	if err != nil {
		return nil, err
	}
	nearest, isFound := nearestTo(rough, found, picture.Bounds())
	switch {
	case isFound && l.isCropOf(picture, nearest):
		return NewReadyFace(picture, l.Crop, false), nil
	case isFound:
		return DetectedFace(picture, nearest, l.Crop), nil
	}
	l.undetected.Store(photo.Path, true)
	if rough != nil {
		return NewFace(picture, *rough, l.Crop)
	}
	return NewReadyFace(picture, l.Crop, true), nil
}

// Undetected counts the benchmark's images in which the face was not found, so that they were cropped by guess.
func (l *Loader) Undetected() (count int) {
	for range l.undetected.Range {
		count++
	}
	return count
}

func sizeOf(picture image.Image) config.Input {
	return config.Input{Width: picture.Bounds().Dx(), Height: picture.Bounds().Dy()}
}

// hasCropSize is needed of a crop that the user has not declared, and is never enough.
func (l *Loader) hasCropSize(size config.Input) bool { return size == l.Crop || isStandardCrop(size) }

// isKnownCrop reports whether a photo is a crop without a look at its face.
func (l *Loader) isKnownCrop(photo Photo, size config.Input) bool {
	if l.alignment.AsTheyAre || photo.IsPacked() {
		return true
	}
	if !l.hasCropSize(size) || photo.Path == "" {
		return false
	}
	_, isSampled := l.sampledCrops.Load(batchOfCrops{photo.root(), size})
	isInBinPack := photo.Content != nil
	return isSampled || isInBinPack || l.isInMarkedFolder(photo)
}

// isCropOf reports whether a picture is a crop whose face is seen to lie on the template.
func (l *Loader) isCropOf(picture image.Image, face Detection) bool {
	// Two detectors disagree by less than this on a face, in eye distances.
	const tolerance = 0.2
	size := sizeOf(picture)
	return l.hasCropSize(size) && displacement(Template(size), face.Landmarks) < tolerance
}

// displacement is how far a crop's landmarks move if it is aligned by to in place of from, in eye distances.
// It leaves out what no alignment changes, such as the turn of the head.
func displacement(from, to Landmarks) float64 {
	// The fit from a face to the template is the one that alignment uses.
	fromFace, toFace := Fit(from, arcFaceTemplate).Inverse(), Fit(to, arcFaceTemplate).Inverse()
	squares := 0.0
	for _, point := range arcFaceTemplate {
		distance := cmplx.Abs(fromFace.Apply(point) - toFace.Apply(point))
		squares += distance * distance
	}
	eyeDistance := cmplx.Abs(fromFace.Scale * (arcFaceTemplate[1] - arcFaceTemplate[0]))
	return math.Sqrt(squares/float64(len(arcFaceTemplate))) / eyeDistance
}
