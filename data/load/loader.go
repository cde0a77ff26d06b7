// Package load turns photos into faces: it decides between given landmarks, ready crops and detection, and keeps a cache.
package load

import (
	"hash/crc32"
	"image"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/internal/fault"
)

// Loader reads photos as faces, and remembers as many as its budget allows. It is safe for many goroutines.
type Loader struct {
	Crop          config.Input
	ownSize       config.Input // of the crops that are taken beside the standard ones
	alignment     Alignment
	cache         sync.Map // cacheKey → *Face
	undetected    sync.Map // paths
	markedFolders sync.Map // folder → bool
	allMarked     bool
	sampledCrops  sync.Map // batchOfCrops
	room          atomic.Int64
}

// New keeps up to cacheBytes of faces.
func New(crop config.Input, alignment Alignment, cacheBytes int) *Loader {
	loader := &Loader{Crop: crop, ownSize: crop, alignment: alignment}
	loader.room.Store(int64(cacheBytes))
	return loader
}

// For is a loader of another crop, without a cache, that takes the same files for ready crops.
func (l *Loader) For(crop config.Input) *Loader {
	other := New(crop, l.alignment, 0)
	other.ownSize = l.ownSize
	other.allMarked = l.allMarked
	for batch := range l.sampledCrops.Range {
		other.sampledCrops.Store(batch, true)
	}
	return other
}

// CacheBytes resolves the setting data.cache_mb.
func CacheBytes(megabytes int) int {
	if megabytes > 0 {
		return megabytes << 20
	}
	return Memory() / 4
}

// TuneCollector suits Go's garbage collector to a heap of cached pixels, which is quick to collect and too large to double.
// It changes the whole process, so only a main package calls it.
func TuneCollector() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 128<<20)
		debug.SetGCPercent(10)
	}
}

// ballast is never touched, and so takes no memory. Without it, a small heap would be collected after every few photos.
var ballast []byte //nolint:unused // the collector counts it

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

type cacheKey struct {
	path   string
	offset int64
}

// Load returns a photo's face, or an Unreadable.
func (l *Loader) Load(photo data.Photo) (*align.Face, error) {
	if photo.Face != nil {
		return photo.Face, nil
	}
	if face, found := l.cache.Load(cacheKey{photo.Path, photo.Offset()}); found {
		return face.(*align.Face), nil
	}
	face, _, err := l.read(photo)
	return face, err
}

// read gives the face, and a checksum of the file.
func (l *Loader) read(photo data.Photo) (face *align.Face, checksum uint32, err error) {
	err = photo.WithPicture(func(picture image.Image, content []byte) error {
		faces, err := l.Faces(picture, photo, false)
		if err != nil {
			return err
		}
		face = faces[0]
		checksum = crc32.ChecksumIEEE(content)
		return nil
	})
	if fault.IsFatal(err) {
		return nil, 0, err
	}
	if err != nil {
		return nil, 0, fault.Unreadable{Path: photo.String(), Cause: err}
	}
	if l.room.Add(-int64(face.Bytes())) >= 0 {
		l.cache.Store(cacheKey{photo.Path, photo.Offset()}, face)
	}
	return face, checksum, nil
}
