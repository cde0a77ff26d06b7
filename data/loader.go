package data

import (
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
	ByLandmarks bool // a landmarks file was given, so a photo that it lacks is an error
	AsTheyAre   bool // photos of any size are crops
}

// Loader reads photos as faces, and remembers as many as its budget allows. It is safe for many goroutines.
type Loader struct {
	Crop      config.Input
	alignment Alignment
	cache     sync.Map // path → *Face
	room      atomic.Int64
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
	available, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)() // 0 turns the cache off
	return int(available / 4)
}

// Unreadable is a photo that gave no face, and why.
type Unreadable struct {
	Path  string
	Cause error
}

func (u Unreadable) Error() string { return u.Path + ": " + u.Cause.Error() }

// Load returns a photo's face, or an Unreadable.
func (l *Loader) Load(photo Photo) (*Face, error) {
	if face, found := l.cache.Load(photo.Path); found {
		return face.(*Face), nil
	}
	face, _, err := l.read(photo)
	return face, err
}

// read also returns a checksum of all that the face depends on.
func (l *Loader) read(photo Photo) (face *Face, checksum uint32, err error) {
	var decoded image.Image
	content := photo.Content
	if content == nil {
		content, err = readImageFile(photo.Path)
	}
	if err == nil {
		decoded, err = Decode(content)
	}
	if err == nil {
		face, err = l.align(decoded, photo)
	}
	if err != nil {
		return nil, 0, Unreadable{photo.Path, err}
	}
	if l.room.Add(-int64(len(face.pixels))) >= 0 {
		l.cache.Store(photo.Path, face)
	}
	return face, crc32.Update(crc32.ChecksumIEEE(content), crc32.IEEETable, fmt.Append(nil, photo.Name, photo.Landmarks)), nil
}

func (l *Loader) align(decoded image.Image, photo Photo) (*Face, error) {
	size := config.Input{Width: decoded.Bounds().Dx(), Height: decoded.Bounds().Dy()}
	switch {
	case photo.Landmarks != nil:
		return NewFace(decoded, *photo.Landmarks, l.Crop)
	case l.alignment.ByLandmarks:
		return nil, errors.New("the landmarks file has no row for it; its paths must be relative to the data folder")
	case l.alignment.AsTheyAre || size == l.Crop || isStandardCrop(size):
		return NewReadyFace(decoded, l.Crop, l.alignment.AsTheyAre), nil
	case photo.Rough != nil:
		return NewFace(decoded, *photo.Rough, l.Crop)
	}
	return nil, fmt.Errorf("%d×%d is not a standard crop size: give --landmarks, or --aligned if it is a face crop", size.Width, size.Height)
}
