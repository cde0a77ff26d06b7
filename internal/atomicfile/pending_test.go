package atomicfile

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
)

func TestAKillWouldLeaveNothing(t *testing.T) {
	folder := t.TempDir()
	probe := testkit.Must(newPending(folder, PrivateFile))
	probe.discard()
	if probe.named {
		t.Skip("this file system has no files without names")
	}
	testkit.OK(t, Write(filepath.Join(folder, "result"), func(w io.Writer) error {
		testkit.Must(w.Write(make([]byte, 1<<20)))
		if files := testkit.Must(os.ReadDir(folder)); len(files) > 0 {
			t.Errorf("while writing there is %v", files)
		}
		return nil
	}))
}

func TestTheNextWriterSweepsUpOnlyAfterTheDead(t *testing.T) {
	folder := t.TempDir()
	dead := testkit.Write(t, filepath.Join(folder, temporaryPrefix+"dead"), "a face")
	living := testkit.Must(os.Create(filepath.Join(folder, temporaryPrefix+"living")))
	defer living.Close()
	testkit.OK(t, lock(living))
	testkit.OK(t, WriteBytes(filepath.Join(folder, "result"), nil))
	if _, err := os.Stat(dead); err == nil || len(testkit.Must(os.ReadDir(folder))) != 2 {
		t.Errorf("the folder holds %v", testkit.Must(os.ReadDir(folder)))
	}
}
