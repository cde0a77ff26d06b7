package train_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
)

func TestFromAnotherModule(t *testing.T) {
	module := t.TempDir()
	testkit.Write(t, filepath.Join(module, "example_test.go"), string(testkit.Must(os.ReadFile("example_test.go"))))
	testkit.Contains(t, testkit.InAnotherModule(t, module, "go test -v"), "--- PASS: ExampleRun")
}
