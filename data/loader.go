package data

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/gridface/gridface/config"
)

// Loader reads photos as faces, and remembers as many as its budget allows. It is safe for many goroutines.
type Loader struct {
	Crop          config.Input
	alignment     Alignment
	cache         sync.Map // cacheKey → *Face
	undetected    sync.Map // paths
	markedFolders sync.Map // folder → bool
	allMarked     bool
	sampledCrops  sync.Map // batchOfCrops
	room          atomic.Int64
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

// Memory is the bytes that the machine, its container and the process's limits allow, or 0 if that is not known.
func Memory() int {
	limit, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)() // 0 on failure
	for _, resource := range []int{syscall.RLIMIT_DATA, syscall.RLIMIT_AS} {
		var own syscall.Rlimit
		if syscall.Getrlimit(resource, &own) == nil {
			limit = min(limit, own.Cur)
		}
	}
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
func (f Fatal) Unwrap() error { return f.Cause }

// ErrClosed means that the model or the detector was closed.
var ErrClosed error = Fatal{errors.New("the recognizer is closed")}

// IsFatal reports whether err is no fault of one file.
func IsFatal(err error) bool {
	_, fatal := errors.AsType[Fatal](err)
	return fatal || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

type cacheKey struct {
	path   string
	offset int64
}

// Load returns a photo's face, or an Unreadable.
func (l *Loader) Load(photo Photo) (*Face, error) {
	if photo.Face != nil {
		return photo.Face, nil
	}
	if face, found := l.cache.Load(cacheKey{photo.Path, photo.record.offset}); found {
		return face.(*Face), nil
	}
	face, _, err := l.read(&photo)
	return face, err
}

// read gives the photo the landmarks that it detects. The checksum covers all that the face depends on.
func (l *Loader) read(photo *Photo) (face *Face, checksum uint32, err error) {
	err = photo.WithPicture(func(picture image.Image, content []byte) error {
		faces, err := l.Faces(picture, *photo, false)
		if err != nil {
			return err
		}
		face, checksum = faces[0], crc32.ChecksumIEEE(content)
		return nil
	})
	if IsFatal(err) {
		return nil, 0, err
	} else if err != nil {
		return nil, 0, Unreadable{photo.String(), err}
	}
	if face.Detected != nil {
		photo.Landmarks = &face.Detected.Landmarks
	}
	if l.room.Add(-int64(len(face.pixels))) >= 0 {
		l.cache.Store(cacheKey{photo.Path, photo.record.offset}, face)
	}
	return face, crc32.Update(checksum, crc32.IEEETable, fmt.Append(nil, photo.Name, photo.Landmarks)), nil
}
