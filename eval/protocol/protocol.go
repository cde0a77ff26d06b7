// Package protocol reads the files of each benchmark, as they are distributed.
package protocol

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/progress"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/textfile"
)

// Source says where a benchmark is. Only Data is always needed.
type Source struct {
	Data            string
	Pairs           string // the protocol's file or folder, if it is not in or beside Data
	Gallery, Probes string // lists of images, for lfw-identification
	People          string
	Landmarks       *data.LandmarkTable
	Singly          bool // compare a sub-folder's photos one by one, not as a set

	// The protocols that take a folder of people cut its videos into frames, unless Videos is nil.
	Videos        *embed.Videos
	MaxUnreadable float64
	Progress      progress.Display
}

type reader struct {
	read    func(*builder) error
	options []string // the flags that mean something to it
}

var readers = map[string]reader{
	"folder":             {readFolder, []string{"people", "sets"}},
	"tracks":             {readTracks, []string{"people"}},
	"lfw":                {readLFW, []string{"pairs"}},
	"lfw-identification": {readLFWIdentification, []string{"people", "gallery", "probes"}},
	"cfp":                {readCFP, []string{"pairs", "people"}},
	"bin":                {readBin, nil},
	"ytf":                {readYTF, []string{"pairs"}},
	"ijba":               {readIJBA, []string{"pairs"}},
	"ijbc":               {readIJBC, []string{"pairs"}},
	"multipie":           {readMultiPIE, nil},
	"pointing04":         {readPointing04, []string{"people"}},
}

// Names lists the protocols.
func Names() []string { return slices.Sorted(maps.Keys(readers)) }

// Read lists a benchmark's images and tests, and checks that the images exist.
func Read(ctx context.Context, name string, source Source) (eval.Benchmark, error) {
	r, known := readers[strings.ToLower(name)]
	if !known {
		return eval.Benchmark{}, fmt.Errorf("unknown protocol %q: choose from %s", name, strings.Join(Names(), ", "))
	}
	for flag, given := range map[string]bool{
		"pairs": source.Pairs != "", "gallery": source.Gallery != "", "probes": source.Probes != "", "people": source.People != "", "sets": source.Singly,
	} {
		if given && !slices.Contains(r.options, flag) {
			return eval.Benchmark{}, fmt.Errorf("the protocol %s has no use for --%s", name, flag)
		}
	}
	if _, err := os.Stat(source.Data); err != nil {
		return eval.Benchmark{}, err
	}
	b := newBuilder(ctx, source)
	if err := r.read(b); err != nil {
		return eval.Benchmark{}, err
	}
	source.Landmarks.Attach(b.Photos)
	for i := range b.Photos {
		b.Photos[i].Central = !b.Skippable
	}
	return b.Benchmark, nil
}

// builder collects photos and items, each once.
type builder struct {
	Source
	eval.Benchmark
	ctx             context.Context // of the one call that the builder serves
	photoAt, itemAt map[string]int
}

func newBuilder(ctx context.Context, source Source) *builder {
	return &builder{Source: source, ctx: ctx, photoAt: map[string]int{}, itemAt: map[string]int{}}
}

// photo adds a photo unless its key is known.
func (b *builder) photo(key string, photo data.Photo) int {
	if _, known := b.photoAt[key]; !known {
		b.photoAt[key] = len(b.Photos)
		b.Photos = append(b.Photos, photo)
	}
	return b.photoAt[key]
}

// item finds or adds an item by its name.
func (b *builder) item(name, person string) (position int, isNew bool) {
	_, known := b.itemAt[name]
	if !known {
		b.itemAt[name] = len(b.Items)
		b.Items = append(b.Items, eval.Item{Name: name, Person: person})
	}
	return b.itemAt[name], !known
}

// set adds an item of the given photos.
func (b *builder) set(name, person string, photos ...data.Photo) int {
	position, isNew := b.item(name, person)
	if !isNew {
		return position
	}
	for _, photo := range photos {
		b.Items[position].Photos = append(b.Items[position].Photos, b.photo(photo.String(), photo))
	}
	return position
}

// listed is the photo that a row names, which must exist. Its ending may differ, as in converted copies.
func listed(row textfile.Row, root, name string) (data.Photo, error) {
	name = filepath.Clean(strings.ReplaceAll(name, `\`, "/"))
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	for _, candidate := range []string{name, stem + ".jpg", stem + ".png", stem + ".JPG", stem + ".jpeg"} {
		path := candidate
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, candidate)
		}
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return data.Photo{Path: path, Name: candidate}, nil
		}
	}
	return data.Photo{}, row.Errorf("the image %s is missing", filepath.Join(root, name))
}

// firstThere returns the first of the paths below root that exists, or else root.
func firstThere(root string, names ...string) string {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(root, name)); err == nil {
			return filepath.Join(root, name)
		}
	}
	return root
}

// protocolFile is --pairs, or else the first of the usual names in or beside the data.
func (b *builder) protocolFile(names ...string) (string, error) {
	if b.Pairs != "" {
		return b.Pairs, nil
	}
	for _, folder := range []string{b.Data, filepath.Join(b.Data, "..")} {
		if path := firstThere(folder, names...); path != folder {
			return path, nil
		}
	}
	return "", fmt.Errorf("found no %s in or beside %s: name it with --pairs", names[0], b.Data)
}

// table reads a list's rows, without the title or header above them.
func table(path string) ([]textfile.Row, error) {
	rows, err := textfile.All(path)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(rows, func(row textfile.Row) bool { return !row.IsHeading() })
	if first < 0 {
		return nil, fmt.Errorf("%s is not a list of this protocol: no row has its numbers", path)
	}
	return rows[first:], nil
}

// numbers reads several fields of a row.
func numbers(row textfile.Row, fields ...int) (values []float64, err error) {
	values = make([]float64, len(fields))
	for i, field := range fields {
		values[i], err = row.Number(field)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func isSame(row textfile.Row, field int) (bool, error) {
	label, err := row.Int(field)
	if err != nil {
		return false, err
	}
	if label != 0 && label != 1 {
		return false, row.Errorf("field %d is %d, and must be 1 for the same person or 0", field+1, label)
	}
	return label == 1, nil
}
