package data

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/maruel/natural"
)

// Photo is an image, or a video that has not been cut into frames yet.
type Photo struct {
	Path      string
	Name      string     // the path below the folder that the user named, with slashes
	Central   bool       // a benchmark says that there is a face, in the middle or at Rough
	record    record     // where it is in a pack
	Landmarks *Landmarks // nil if none were given
	Rough     *Landmarks // from a benchmark's box around the face, for want of better
	Content   []byte     // the file's bytes, if it is inside another
}

// MaxDepth is how deeply folders may nest below the one that the user names.
const MaxDepth = 32

// Files with these endings are tried, and an image's content decides its format. AVIF and JPEG XL cannot be read,
// and are listed so that they are reported, not passed over.
var (
	videoEndings = strings.Fields(".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .wmv .flv .3gp .mts .m2ts .ogv")
	mediaEndings = append(strings.Fields(".jpg .jpeg .jpe .jfif .png .webp .bmp .tif .tiff .gif .pgm .ppm .pbm .pnm .heic .heif .avif .jxl"), videoEndings...)
)

// IsVideo goes by the file's ending.
func (p Photo) IsVideo() bool {
	return p.Content == nil && slices.Contains(videoEndings, strings.ToLower(filepath.Ext(p.Path)))
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || name == "__MACOSX" }

// listFolder returns a folder's media files and sub-folders in numeric order (2 before 10). It follows links.
func listFolder(folder string) (files, folders []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		name, isFolder := entry.Name(), entry.IsDir()
		if entry.Type()&os.ModeSymlink != 0 {
			target, err := os.Stat(filepath.Join(folder, name))
			isFolder = err == nil && target.IsDir()
		}
		switch {
		case isHidden(name):
		case isFolder:
			folders = append(folders, name)
		case slices.Contains(mediaEndings, strings.ToLower(filepath.Ext(name))):
			files = append(files, name)
		}
	}
	slices.SortStableFunc(files, compareNaturally)
	slices.SortStableFunc(folders, compareNaturally)
	return files, folders, nil
}

func compareNaturally(a, b string) int {
	if natural.Less(a, b) {
		return -1
	} else if natural.Less(b, a) {
		return 1
	}
	return 0
}

// findPhotos lists the photos in and below root/name.
func findPhotos(root, name string, ancestors []os.FileInfo) (photos []Photo, err error) {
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
	files, folders, err := listFolder(folder)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		photos = append(photos, Photo{Path: filepath.Join(folder, file), Name: filepath.Join(name, file)})
	}
	for _, child := range folders {
		below, err := findPhotos(root, filepath.Join(name, child), append(ancestors, info))
		if err != nil {
			return nil, err
		}
		photos = append(photos, below...)
	}
	return photos, nil
}

// Set is photos that give one vector: the frames of a video in order, some photos of one person, or one photo.
type Set struct {
	Name   string
	Photos []Photo
}

// FindInputs lists files and folders in the order given. A folder gives one set if asSets, or else one for each photo.
func FindInputs(inputs []string, asSets bool, landmarks *LandmarkTable) (sets []Set, err error) {
	for _, input := range inputs {
		info, err := os.Stat(input)
		if err != nil {
			return nil, err
		}
		photos := []Photo{{Path: input, Name: filepath.Base(input)}}
		if info.IsDir() {
			if photos, err = findPhotos(input, "", nil); err != nil {
				return nil, err
			}
		}
		if len(photos) == 0 {
			return nil, errors.New(input + " holds no images or videos")
		}
		landmarks.Attach(photos)
		if asSets {
			sets = append(sets, Set{input, photos})
		} else {
			sets = append(sets, Singly(photos)...)
		}
	}
	return sets, nil
}

// Singly makes a set of each photo.
func Singly(photos []Photo) []Set {
	sets := make([]Set, len(photos))
	for i, photo := range photos {
		sets[i] = Set{photo.String(), photos[i : i+1]}
	}
	return sets
}
