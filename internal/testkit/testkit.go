// Package testkit holds what the tests of several packages share.
package testkit

import (
	"bytes"
	"encoding/json"
	"flag"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Must unwraps a result that a test depends on.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// OK stops a test at an error.
func OK(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fails wants an error that holds each of the phrases.
func Fails(t rapid.TB, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", phrases)
	}
	Contains(t, err.Error(), phrases...)
}

// Contains wants each of the phrases in text.
func Contains(t rapid.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("%q is missing from:\n%s", phrase, text)
		}
	}
}

// Near wants two lists to agree within a tolerance.
func Near[T float32 | float64](t rapid.TB, got, want []T, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d values, want %d", len(got), len(want))
	}
	for i := range got {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance) {
			t.Fatalf("value %d is %v, want %v within %g", i, got[i], want[i], tolerance)
		}
	}
}

// Property checks a property on the same cases in every run, unless -rapid.seed says otherwise.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		OK(t, flag.Set("rapid.seed", "1"))
	}
	OK(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, property)
}

// Write makes a file and its folders, and returns its path.
func Write(t *testing.T, path, content string) string {
	t.Helper()
	OK(t, os.MkdirAll(filepath.Dir(path), 0o777))
	OK(t, os.WriteFile(path, []byte(content), 0o666))
	return path
}

func needed(t *testing.T, variable string) string {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skipf("%s is not set; see docs/development.md", variable)
	}
	return os.Getenv(variable)
}

// Data is a path in the real data. Without that, the test is skipped.
func Data(t *testing.T, path string) string {
	t.Helper()
	return filepath.Join(needed(t, "FACE_DATA"), path)
}

// Detector is the setting that names the real face detector.
func Detector(t *testing.T) string {
	t.Helper()
	return "detector.path=" + Data(t, "models/face_detection_yunet_2023mar.onnx")
}

// FFmpeg makes a video. Without the program, the test is skipped.
func FFmpeg(t *testing.T, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("ffmpeg"); err != nil {
		t.Skip("ffmpeg is not installed")
	}
	if output, err := exec.CommandContext(t.Context(), "ffmpeg", append([]string{"-v", "error", "-y"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("ffmpeg: %v\n%s", err, output)
	}
}

// Python is the interpreter that has the peers. Without one, the test is skipped.
func Python(t *testing.T) string {
	t.Helper()
	return needed(t, "PEER_PYTHON")
}

// Peer runs a script from peer/, which must succeed, and returns its output. Without Python, the test is skipped.
func Peer(t *testing.T, script string, args ...string) string {
	t.Helper()
	script = filepath.Join(checkout(), "peer", script)
	command := exec.CommandContext(t.Context(), Python(t), append([]string{"-B", script}, args...)...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, output, &stderr)
	}
	return string(output)
}

// FromJSON decodes text that a test depends on.
func FromJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func checkout() string {
	_, source, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(source), "..", "..")
}

// InAnotherModule makes a folder of Go files a module, by the steps of docs/go-api.md, and gives a command's output there.
// The command finds the checkout in $GF.
func InAnotherModule(t testing.TB, folder, command string) string {
	script := exec.CommandContext(t.Context(), "bash", "-ec", `go mod init example.com/app
		go mod edit -require github.com/gridface/gridface@v0.0.0 -replace "github.com/gridface/gridface=$GF"
		go mod tidy
		eval "$("$GF/scripts/env")"
		`+command)
	script.Dir = folder
	script.Env = append(os.Environ(), "GF="+checkout())
	output, err := script.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}
