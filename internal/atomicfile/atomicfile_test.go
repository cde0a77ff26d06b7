package atomicfile_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/testkit"
)

func TestFailedWriteLeavesWhatWasThere(t *testing.T) {
	path := testkit.Write(t, filepath.Join(t.TempDir(), "result"), "old")
	err := atomicfile.Write(path, func(w io.Writer) error {
		testkit.Must(w.Write(make([]byte, 1<<20)))
		return syscall.ENOSPC
	})
	testkit.Fails(t, err, "no space")
	content := testkit.Must(os.ReadFile(path))
	files := testkit.Must(os.ReadDir(filepath.Dir(path)))
	if string(content) != "old" || len(files) != 1 {
		t.Errorf("it holds %.9q, among %d files", content, len(files))
	}
	testkit.Fails(t, atomicfile.CheckFree(path, false), "--force")
	testkit.Fails(t, atomicfile.CheckFree(filepath.Dir(path), true), "not a plain file")
}
