package data

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/maruel/natural"
	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data/media"
)

// MaxDepth is how deeply folders may nest below the one that the user names.
const MaxDepth = 32

// PassedOver is a file or a folder that was not taken as data.
type PassedOver struct {
	Path  string `json:"path"`
	Cause string `json:"cause"`
}

const (
	causeSystem   = "hidden or the system's"
	causeNotMedia = "not an image or a video"
	causeNoPerson = "in no person's folder"
)

// walk lists folders, and notes what it leaves out.
type walk struct{ passedOver []PassedOver }

// passOver makes no note of what lies beside the marker of a folder that we wrote: those are our own records.
func (w *walk) passOver(path, cause string) {
	if isBesideMarker(path) {
		return
	}
	w.passedOver = append(w.passedOver, PassedOver{path, cause})
}

// report logs how many things were passed over for each cause, and the first few.
func (w *walk) report() {
	const shown = 3
	for _, cause := range []string{causeNotMedia, causeNoPerson, causeSystem} {
		var paths []string
		for _, passed := range w.passedOver {
			if passed.Cause == cause {
				paths = append(paths, passed.Path)
			}
		}
		count := len(paths)
		if count > shown {
			paths = append(paths[:shown], "…")
		}
		if count > 0 {
			logrus.Infof("passed over %d, %s: %s", count, cause, strings.Join(paths, ", "))
		}
	}
}

// list returns the images, videos and sub-folders of root/name in numeric order (2 before 10). It follows links.
func (w *walk) list(root, name string) (photos []Photo, folders []string, err error) {
	entries, err := os.ReadDir(filepath.Join(root, name))
	if err != nil {
		return nil, nil, err
	}
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return compareNaturally(a.Name(), b.Name()) })
	for _, entry := range entries {
		path := filepath.Join(root, name, entry.Name())
		if isHiddenOrSystem(entry.Name()) || entry.Name() == SheetName && isBesideMarker(path) {
			w.passOver(path, causeSystem)
		} else if isFolder(path, entry) {
			folders = append(folders, entry.Name())
		} else if kind := media.KindInFolder(path); kind != media.Other {
			photos = append(photos, Photo{Path: path, Name: filepath.Join(name, entry.Name()), kind: kind})
		} else {
			w.passOver(path, causeNotMedia)
		}
	}
	return photos, folders, nil
}

func isFolder(path string, entry os.DirEntry) bool {
	if entry.Type()&os.ModeSymlink == 0 {
		return entry.IsDir()
	}
	target, err := os.Stat(path)
	return err == nil && target.IsDir()
}

func compareNaturally(a, b string) int {
	if natural.Less(a, b) {
		return -1
	} else if natural.Less(b, a) {
		return 1
	}
	return 0
}

// photos lists the photos in and below root/name.
func (w *walk) photos(root, name string, ancestors []os.FileInfo) ([]Photo, error) {
	folder := filepath.Join(root, name)
	info, err := os.Stat(folder)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(ancestors, func(a os.FileInfo) bool { return os.SameFile(a, info) }) {
		return nil, fmt.Errorf("%s links back to a folder that holds it", folder)
	}
	if len(ancestors) > MaxDepth {
		return nil, fmt.Errorf("%s is nested deeper than the limit of %d folders", folder, MaxDepth)
	}
	photos, folders, err := w.list(root, name)
	if err != nil {
		return nil, err
	}
	for _, child := range folders {
		below, err := w.photos(root, filepath.Join(name, child), append(ancestors, info))
		if err != nil {
			return nil, err
		}
		photos = append(photos, below...)
	}
	return photos, nil
}

// FindInputs is ListInputs for callers that leave what was passed over to the log.
func FindInputs(inputs []string, asSets bool, landmarks *LandmarkTable) ([]Set, error) {
	sets, _, err := ListInputs(inputs, asSets, landmarks)
	return sets, err
}

// ListInputs lists files and folders in the order given. A folder gives one set if asSets, or else one for each photo.
// What it passes over in folders is logged, too.
func ListInputs(inputs []string, asSets bool, landmarks *LandmarkTable) (sets []Set, passedOver []PassedOver, err error) {
	var w walk
	defer w.report()
	for _, input := range inputs {
		photos, err := w.input(input)
		if err != nil {
			return nil, nil, err
		}
		landmarks.Attach(photos)
		if asSets {
			sets = append(sets, Set{input, photos})
		} else {
			sets = append(sets, Singly(photos)...)
		}
	}
	return sets, w.passedOver, nil
}

func (w *walk) input(path string) ([]Photo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []Photo{{Path: path, Name: filepath.Base(path), kind: media.KindWhenNamed(path)}}, nil
	}
	photos, err := w.photos(path, "", nil)
	if err != nil {
		return nil, err
	}
	if len(photos) == 0 {
		return nil, errors.New(path + " holds no images or videos")
	}
	return photos, nil
}

// systemNames are where NAS boxes and desktops keep thumbnails, deleted files and snapshots. The rest start with a dot.
var systemNames = []string{
	"@eadir", "#recycle", "#snapshot", "@tmp", "@sharebin", "@sharesnap", "@recycle", "@recently-snapshot", "@__thumb", "@transcode",
	"~snapshot", "$recycle.bin", "recycler", "recycled", "system volume information", "lost+found", "__macosx",
	"network trash folder", "temporary items", "thumbs.db", "ehthumbs.db", "desktop.ini", "albumartsmall.jpg",
}

func isHiddenOrSystem(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains(systemNames, strings.ToLower(name))
}

// PathsIn lists the images and videos in and below a folder, without a word in the log. A folder that cannot be listed has none.
func PathsIn(folder string) (paths []string) {
	photos, _ := new(walk).photos(folder, "", nil) // whoever reads them reports that
	for _, photo := range photos {
		paths = append(paths, photo.Path)
	}
	return paths
}
