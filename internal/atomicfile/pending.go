package atomicfile

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const temporaryPrefix = ".gridface-partial-"

// pending is a file that is being written. It has no name until it is whole, so a kill leaves nothing behind.
// NFS and some other file systems have no such files. There it has a temporary name, and the next writer sweeps it up.
type pending struct {
	*os.File
	temporary string
	named     bool
}

func newPending(folder string, mode fs.FileMode) (*pending, error) {
	p := &pending{temporary: filepath.Join(folder, temporaryPrefix+rand.Text())}
	var err error
	p.File, err = os.OpenFile(folder, unix.O_TMPFILE|os.O_WRONLY, mode)
	if err != nil {
		p.named = true
		p.File, err = os.OpenFile(p.temporary, os.O_CREATE|os.O_EXCL|os.O_WRONLY, mode)
	}
	if err != nil {
		return nil, err
	}
	_ = lock(p.File) // where locks fail, they also fail for Sweep, which then removes nothing
	return p, nil
}

func lock(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// become gives the whole file its name.
func (p *pending) become(path string) error {
	if err := p.Sync(); err != nil {
		return err
	}
	if p.named {
		return os.Rename(p.temporary, path)
	}
	if p.link(path) == nil {
		return nil
	}
	// Only a rename can replace a file.
	if err := p.link(p.temporary); err != nil {
		return &fs.PathError{Op: "link", Path: path, Err: err}
	}
	return os.Rename(p.temporary, path)
}

func (p *pending) link(path string) error {
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", p.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

func (p *pending) discard() {
	_ = os.Remove(p.temporary) // it is gone, unless the write failed
	p.Close()
}

// Sweep removes the temporary files that killed writers left in a folder. A living writer holds a lock on its own.
func Sweep(folder string) {
	entries, _ := os.ReadDir(folder) // what cannot be swept must not stop the work
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), temporaryPrefix) || !entry.Type().IsRegular() {
			continue
		}
		file, err := os.OpenFile(filepath.Join(folder, entry.Name()), os.O_WRONLY, 0)
		if err != nil {
			continue
		}
		if lock(file) == nil {
			_ = os.Remove(file.Name()) // as above
		}
		file.Close()
	}
}

var sweeps sync.Map // folder → func()

// sweepOnce spares a folder of many files a listing for each.
func sweepOnce(folder string) {
	sweep, _ := sweeps.LoadOrStore(folder, sync.OnceFunc(func() { Sweep(folder) }))
	sweep.(func())()
}
