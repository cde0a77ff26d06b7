package data

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"sync"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/gridface/gridface/config"
)

// Alignment says how photos without landmarks of their own are taken.
type Alignment struct {
	ByLandmarks bool   // a landmarks file was given, so a photo that it lacks is an error
	AsTheyAre   bool   // photos of any size are crops
	Finder      Finder // for the rest
}

// Loader reads photos as faces, and remembers as many as its budget allows. It is safe for many goroutines.
type Loader struct {
	Crop       config.Input
	alignment  Alignment
	cache      sync.Map // cacheKey → *Face
	undetected sync.Map // paths
	room       atomic.Int64
}

// NewLoader keeps up to cacheBytes of faces.
func NewLoader(crop config.Input, alignment Alignment, cacheBytes int) *Loader {
	loader := &Loader{Crop: crop, alignment: alignment}
	loader.room.Store(int64(cacheBytes))
	return loader
}

// CacheBytes resolves the setting data.cache_mb.
func CacheBytes(megabytes int) int {
	if megabytes > 0 {
		return megabytes << 20
	}
	return Memory() / 4
}

// Memory is the bytes that the machine or its container has, or 0 if that is not known.
func Memory() int {
	limit, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)() // 0 on failure
	return int(limit)
}

// Unreadable is a photo that gave no face, and why.
type Unreadable struct {
	Path  string
	Cause error
}

func (u Unreadable) Error() string { return u.Path + ": " + u.Cause.Error() }
func (u Unreadable) Unwrap() error { return u.Cause }

// Fatal is a failure that no other file would escape, such as a missing detector. It ends a job at once.
type Fatal struct{ Cause error }

func (f Fatal) Error() string { return f.Cause.Error() }

// IsFatal reports whether err is no fault of one file.
func IsFatal(err error) bool {
	_, fatal := errors.AsType[Fatal](err)
	return fatal || errors.Is(err, context.Canceled)
}

type cacheKey struct {
	path   string
	offset int64
}

// Load returns a photo's face, or an Unreadable.
func (l *Loader) Load(photo Photo) (*Face, error) {
	if face, found := l.cache.Load(cacheKey{photo.Path, photo.record.offset}); found {
		return face.(*Face), nil
	}
	face, _, err := l.read(&photo)
	return face, err
}

// read gives the photo the landmarks that it detects. The checksum covers all that the face depends on.
func (l *Loader) read(photo *Photo) (face *Face, checksum uint32, err error) {
	var decoded image.Image
	content, err := photo.Bytes()
	if err == nil {
		decoded, err = Decode(content)
	}
	if err == nil {
		face, err = l.align(decoded, photo)
	}
	if IsFatal(err) {
		return nil, 0, err
	} else if err != nil {
		return nil, 0, Unreadable{photo.String(), err}
	}
	if l.room.Add(-int64(len(face.pixels))) >= 0 {
		l.cache.Store(cacheKey{photo.Path, photo.record.offset}, face)
	}
	return face, crc32.Update(crc32.ChecksumIEEE(content), crc32.IEEETable, fmt.Append(nil, photo.Name, photo.Landmarks)), nil
}

// IsCrop reports whether an image without landmarks is taken as a face crop, not searched for faces.
func (l *Loader) IsCrop(decoded image.Image) bool {
	size := config.Input{Width: decoded.Bounds().Dx(), Height: decoded.Bounds().Dy()}
	return l.alignment.AsTheyAre || size == l.Crop || isStandardCrop(size)
}

// Ready takes an image as a face crop.
func (l *Loader) Ready(crop image.Image) *Face {
	return NewReadyFace(crop, l.Crop, l.alignment.AsTheyAre)
}

func (l *Loader) align(decoded image.Image, photo *Photo) (*Face, error) {
	switch {
	case photo.Landmarks != nil:
		return NewFace(decoded, *photo.Landmarks, l.Crop)
	case l.alignment.ByLandmarks:
		return nil, errors.New("the landmarks file has no row for it; its paths must be relative to the data folder")
	case photo.IsPacked() || l.IsCrop(decoded):
		return l.Ready(decoded), nil
	case photo.Central:
		return l.alignCentral(decoded, photo)
	}
	found, err := l.alignment.Finder.Find(decoded, Search{Steady: true})
	if err != nil {
		return nil, err
	}
	main, err := Dominant(found, decoded.Bounds())
	if err != nil {
		return nil, err
	}
	photo.Landmarks = &main.Landmarks
	return NewFace(decoded, main.Landmarks, l.Crop)
}

// alignCentral never gives up on a benchmark's photo, whose pairs must not be dropped.
func (l *Loader) alignCentral(decoded image.Image, photo *Photo) (*Face, error) {
	rough := photo.Rough
	if rough != nil && !rough.within(decoded.Bounds()) {
		rough = nil
	}
	found, err := l.alignment.Finder.Find(decoded, Search{Steady: true, Doubtful: true, All: rough != nil})
	if err != nil {
		return nil, err
	}
	if nearest, ok := nearestTo(rough, found, decoded.Bounds()); ok {
		return DetectedFace(decoded, nearest, l.Crop), nil
	}
	l.undetected.Store(photo.Path, true)
	if rough != nil {
		return NewFace(decoded, *rough, l.Crop)
	}
	return NewReadyFace(decoded, l.Crop, true), nil
}

// Undetected counts the benchmark's images in which the face was not found, so that they were cropped by guess.
func (l *Loader) Undetected() (count int) {
	for range l.undetected.Range {
		count++
	}
	return count
}
