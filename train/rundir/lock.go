package rundir

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

const lockName = ".lock"

func lockFolder(path string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(path, lockName))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	} else if !locked {
		return nil, fmt.Errorf("another run is using %s: wait for it to end", path)
	}
	return lock, nil
}

// LockRunOf takes the lock of the run that a file is, or would be, one of the files of. For any other file it returns nil.
func LockRunOf(path string) (io.Closer, error) {
	parent, name := filepath.Split(path)
	parent, err := filepath.EvalSymlinks(parent + ".")
	if err == nil {
		parent, err = filepath.Abs(parent)
	}
	if os.IsNotExist(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	run := At(parent)
	if filepath.Base(parent) == CheckpointsName {
		run.path = filepath.Dir(parent)
	} else if !slices.Contains(resultNames, name) {
		return nil, nil
	}
	if len(run.matching(lockName)) == 0 && len(run.Checkpoints()) == 0 {
		return nil, nil
	}
	return lockFolder(run.path)
}
