// Package atomicfile writes results so that a failure or a kill leaves what was there.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// CheckFree refuses a path that holds something, unless force allows replacing it.
func CheckFree(path string, force bool) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s exists and is not a plain file: name a file", path)
	} else if err == nil && !force {
		return fmt.Errorf("%s exists: choose another name, or replace it with --force", path)
	}
	return nil
}

// Write makes path hold what write produces, whole or not at all. The temporary file's name starts with "." and path's.
func Write(path string, write func(io.Writer) error) (err error) {
	defer func() {
		if _, fromDisk := errors.AsType[*fs.PathError](err); fromDisk {
			err = fmt.Errorf("writing %s: %w", path, err)
		}
	}()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer file.Cleanup()
	buffer := bufio.NewWriterSize(file, 1<<16)
	if err := write(buffer); err != nil {
		return err
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// WriteBytes is Write for content that is already in memory.
func WriteBytes(path string, content []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}
