// Package atomicfile writes results so that a failure or a kill leaves what was there, and nothing else.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// The modes of what holds faces, vectors or names.
const (
	PrivateFile   fs.FileMode = 0o600
	PrivateFolder fs.FileMode = 0o700
)

// CheckFree refuses a path that holds something, unless force allows replacing it.
func CheckFree(path string, force bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // nothing is there, or writing will say what is wrong
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s exists and is not a plain file: name a file", path)
	}
	if !force {
		return fmt.Errorf("%s exists: choose another name, or replace it with --force", path)
	}
	return nil
}

// Write makes path hold what write produces, whole or not at all. The file, and any folder made for it, is private to its owner.
func Write(path string, write func(io.Writer) error) error {
	return replace(path, PrivateFile, PrivateFolder, buffered(write))
}

// WriteSeeking is Write for a format that goes back to its header.
func WriteSeeking(path string, write func(*os.File) error) error {
	return replace(path, PrivateFile, PrivateFolder, write)
}

func buffered(write func(io.Writer) error) func(*os.File) error {
	return func(file *os.File) error {
		buffer := bufio.NewWriterSize(file, 1<<16)
		if err := write(buffer); err != nil {
			return err
		}
		return buffer.Flush()
	}
}

// WriteShareable is Write for a file that is made to be passed on. The umask sets its mode, unless it replaces a file.
func WriteShareable(path string, write func(io.Writer) error) error {
	replaced, err := os.Stat(path)
	if err != nil {
		return replace(path, 0o666, 0o777, buffered(write))
	}
	if err := replace(path, replaced.Mode().Perm(), 0o777, buffered(write)); err != nil {
		return err
	}
	_ = os.Chmod(path, replaced.Mode().Perm()) // past the umask, where the file system has modes
	return nil
}

// WriteBytes is Write for content that is already in memory.
func WriteBytes(path string, content []byte) error { return Write(path, Bytes(content)) }

// Bytes writes content that is already in memory.
func Bytes(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

func replace(path string, fileMode, folderMode fs.FileMode, write func(*os.File) error) (err error) {
	defer func() {
		if _, fromDisk := errors.AsType[*fs.PathError](err); fromDisk {
			err = fmt.Errorf("writing %s: %w", path, err)
		}
	}()
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return err
	}
	sweepOnce(folder)
	file, err := newPending(folder, fileMode)
	if err != nil {
		return err
	}
	defer file.discard()
	if err := write(file.File); err != nil {
		return err
	}
	return file.become(path)
}
