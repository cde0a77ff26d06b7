package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/testkit"
)

// wantCrops checks the crops below a folder, and that landmarks.csv has a row for each and no other.
func wantCrops(t *testing.T, want ...string) {
	t.Helper()
	const folder = "o"
	landmarks := testkit.Must(data.ReadLandmarks(filepath.Join(folder, "landmarks.csv")))
	var got []string
	for _, photo := range testkit.Must(data.FindPeople(folder, "", landmarks)).Photos() {
		got = append(got, strings.TrimPrefix(photo.Name, "synthetic-"))
		if photo.Landmarks == nil {
			t.Errorf("%s has no landmarks", photo.Path)
		}
	}
	if rows := strings.Count(read(filepath.Join(folder, "landmarks.csv")), ".jpg"); !slices.Equal(got, want) || rows != len(want) {
		t.Errorf("got %q with %d rows of landmarks, want %q", got, rows, want)
	}
}

func TestPrepareNeverTouchesItsInput(t *testing.T) {
	t.Chdir(t.TempDir())
	succeeds(t, "synth --out p --people 2 --photos 1")
	testkit.OK(t, os.Symlink("p", "link"))
	for _, folder := range []string{"linked", "hard/synthetic-0-1"} {
		testkit.OK(t, os.MkdirAll(folder, 0o777))
	}
	testkit.OK(t, os.Symlink("../p/synthetic-0-2", "linked/synthetic-0-2"))
	testkit.OK(t, os.Link("p/synthetic-0-1/1.jpg", "hard/synthetic-0-1/1.jpg"))
	before := contents(t, ".")
	for _, line := range []string{
		"p --out link", "link --out p", "p --out link/new/crops", "p --out none/../p", "p --out .",
		"p --out linked", "p --out hard", "p/synthetic-0-1/1.jpg --out link/synthetic-0-1",
	} {
		fails(t, "prepare --force "+line, "input")
	}
	if !maps.Equal(contents(t, "."), before) {
		t.Error("a refused command changed a file")
	}
}

func TestPrepareKeepsTheCropsOfOtherInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	succeeds(t, "synth --out dayA --people 1 --photos 2")
	succeeds(t, "synth --out dayB --people 1 --photos 1 --seed 1")
	succeeds(t, "prepare dayA --out o")
	succeeds(t, "prepare dayB --out o")
	wantCrops(t, "0-1/1.jpg", "0-1/2.jpg", "1-1/1.jpg")

	before := contents(t, "o")
	testkit.Write(t, "dayB/synthetic-0-1/1.jpg", read("dayB/synthetic-1-1/1.jpg"))
	fails(t, "prepare dayB --out o", "dayB/synthetic-0-1/1.jpg", "dayA/synthetic-0-1/1.jpg", "--force")
	testkit.OK(t, os.RemoveAll("dayA"))
	fails(t, "prepare dayB --out o", "--force")
	if !maps.Equal(contents(t, "o"), before) {
		t.Error("a refused command changed a file")
	}
	succeeds(t, "prepare dayB --out o --force")
	wantCrops(t, "0-1/1.jpg", "0-1/2.jpg", "1-1/1.jpg")
	if read("o/synthetic-0-1/1.jpg") != read("o/synthetic-1-1/1.jpg") {
		t.Error("--force did not replace the crop")
	}
}

func TestPrepareFollowsItsInput(t *testing.T) {
	t.Chdir(t.TempDir())
	succeeds(t, "synth --out p --people 2 --photos 2")
	succeeds(t, "prepare p --out o")
	testkit.OK(t, os.Rename("p/synthetic-0-1/2.jpg", "p/synthetic-0-2/3.jpg"))
	succeeds(t, "prepare p --out o", "removed 1 crops", "3 done before")
	wantCrops(t, "0-1/1.jpg", "0-2/1.jpg", "0-2/2.jpg", "0-2/3.jpg")

	testkit.OK(t, os.Rename("p", "moved"))
	succeeds(t, "prepare moved --out o", "4 done before")
	testkit.OK(t, os.RemoveAll("moved/synthetic-0-1"))
	testkit.OK(t, os.Rename("moved/synthetic-0-2/3.jpg", "moved/synthetic-0-2/\xe9.jpg"))
	succeeds(t, "prepare moved --out o", "removed 2 crops")
	succeeds(t, "prepare moved --out o", "3 done before")
	wantCrops(t, "0-2/1.jpg", "0-2/2.jpg", "0-2/\xe9.jpg")
	if len(testkit.Must(filepath.Glob("o/synthetic-*"))) != 1 {
		t.Error("the folder of a person without crops stays")
	}
}
