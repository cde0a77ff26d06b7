package prepare

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/atomicfile"
)

// source is a file to crop.
type source struct {
	data.Photo
	origin string // its path below the real path of its input, which is the same however the input is spelt
	stamp  string
}

// listing is what the inputs hold.
type listing struct {
	sources []source
	folders []string // the real paths of the inputs that are folders
}

// list names each file by its path below the one input, or below the folder that holds its input.
func (j Job) list() (found listing, err error) {
	sets, err := data.FindInputs(j.Inputs, true, j.Landmarks)
	if err != nil {
		return found, err
	}
	taken := map[string]string{}
	for _, set := range sets {
		input, err := j.checkApart(set.Name)
		if err != nil {
			return found, err
		}
		spelt, err := filepath.Abs(set.Name)
		if err != nil {
			return found, err
		}
		isFolder := set.Photos[0].Path != set.Name
		if isFolder {
			found.folders = append(found.folders, input)
		}
		for _, photo := range set.Photos {
			origin := input
			if isFolder {
				origin = filepath.Join(input, photo.Name)
			}
			if isFolder && len(sets) > 1 {
				photo.Name = filepath.Join(filepath.Base(spelt), photo.Name)
			}
			if other, clash := taken[cropName(photo.Name)]; clash {
				return found, fmt.Errorf("%s and %s would both become %s: prepare them into different folders", other, photo.Path, cropName(photo.Name))
			}
			taken[cropName(photo.Name)] = photo.Path
			found.sources = append(found.sources, source{photo, origin, stamp(photo)})
		}
	}
	return found, nil
}

func cropName(name string) string { return strings.TrimSuffix(name, ".jpg") + ".jpg" }

// checkApart refuses an input that holds the output, or lies in it, and returns the input's real path.
func (j Job) checkApart(input string) (string, error) {
	realInput, err := realPath(input)
	if err != nil {
		return "", err
	}
	realOut, err := realPath(j.Out)
	switch {
	case err != nil:
		return "", err
	case isWithin(realOut, realInput):
		return "", fmt.Errorf("--out %s is inside the input %s: choose a folder beside it", j.Out, input)
	case isWithin(realInput, realOut):
		return "", fmt.Errorf("the input %s is inside --out %s, where crops could replace it: choose a folder beside it", input, j.Out)
	}
	return realInput, nil
}

// realPath resolves the links in as much of a path as exists.
func realPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + "/" + path // joining would take a ".." back before its link is followed
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	resolved, err = realPath(filepath.Dir(path))
	return filepath.Join(resolved, filepath.Base(path)), err
}

func isWithin(path, folder string) bool {
	below, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(below)
}

// targets lists the files that the job would write.
func (j Job) targets(sources []source) []string {
	files := Files(j.Out)
	for _, s := range sources {
		files = append(files, filepath.Join(j.Out, cropName(s.Name)))
	}
	return files
}

// checkUntouched refuses links, further down, by which one of the files is a source or lies among the sources.
func checkUntouched(sources []source, files []string) error {
	folders := map[string]bool{}
	for _, file := range files {
		folders[filepath.Dir(file)] = true
	}
	written := atomicfile.Existing(slices.AppendSeq(files, maps.Keys(folders)))
	for _, s := range sources {
		for _, read := range []string{s.Path, filepath.Dir(s.Path)} {
			if target, found := written.Find(read); found {
				return fmt.Errorf("%s is the input %s under another name, so crops would change it: choose another --out", target, read)
			}
		}
	}
	return nil
}
