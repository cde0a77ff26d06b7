package protocol

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/textfile"
)

// readIJBA reads every split that it finds, for 1:1 verification, 1:N search or both.
func readIJBA(b *builder) error {
	folder := cmp.Or(b.Pairs, b.Data)
	find := func(name string) string {
		for _, pattern := range []string{name, "*/" + name, "IJB*/*/" + name} {
			if found, _ := fs.Glob(os.DirFS(folder), pattern); len(found) > 0 {
				return filepath.Join(folder, found[0])
			}
		}
		return filepath.Join(folder, name)
	}
	for split := 1; split <= 10; split++ {
		part, err := b.ijbaSplit(split, find)
		if err != nil {
			return err
		}
		if part.Pairs != nil || part.Probes != nil {
			b.Parts = append(b.Parts, part)
		}
	}
	if len(b.Parts) == 0 {
		return fmt.Errorf("%s has no verify_metadata_N.csv or search_gallery_N.csv: name their folder with --pairs", folder)
	}
	b.Averaged = true
	b.Pooling = eval.ByMedia
	b.Note = fmt.Sprintf("The mean over %d of the 10 splits.", len(b.Parts))
	return nil
}

// ijbaSplit gives an empty part for a split that has no files.
func (b *builder) ijbaSplit(split int, find func(name string) string) (part eval.Part, err error) {
	part.Name = fmt.Sprint("split ", split)
	file := func(kind string) string { return find(fmt.Sprintf("%s_%d.csv", kind, split)) }
	metadata := file("verify_metadata")
	comparisons := file("verify_comparisons")
	if exists(metadata) || exists(comparisons) {
		part.Pairs, err = b.ijbaPairs(metadata, comparisons)
		if err != nil {
			return part, err
		}
	}
	gallery := file("search_gallery")
	probes := file("search_probe")
	if !exists(gallery) && !exists(probes) {
		return part, nil
	}
	part.Gallery, _, err = b.ijbaTemplates(gallery)
	if err != nil {
		return part, err
	}
	part.Probes, _, err = b.ijbaTemplates(probes)
	return part, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ijbaTemplates adds a file's templates, and returns them in order and by their numbers.
func (b *builder) ijbaTemplates(path string) (items []int, byID map[string]int, err error) {
	var columns []int
	byID = map[string]int{}
	err = textfile.Rows(path, func(row textfile.Row) error {
		if columns == nil {
			for name := range strings.FieldsSeq("TEMPLATE_ID SUBJECT_ID FILE MEDIA_ID FACE_X FACE_Y FACE_WIDTH FACE_HEIGHT") {
				columns = append(columns, slices.IndexFunc(row.Fields, func(field string) bool { return strings.EqualFold(field, name) }))
			}
			if slices.Contains(columns, -1) {
				columns = nil // a title
			}
			return nil
		}
		box, err := numbers(row, columns[4:]...)
		if err != nil {
			return err
		}
		if len(row.Fields) <= slices.Max(columns) {
			return row.Errorf("fields are missing")
		}
		id := row.ID(columns[0])
		subject := row.ID(columns[1])
		file := row.Fields[columns[2]]
		media := row.ID(columns[3])
		photo, err := listed(row, b.Data, file)
		if err != nil {
			return err
		}
		photo.Rough = align.InBox(box[0]+box[2]/2, box[1]+box[3]/2, box[2], box[3])
		item, isNew := b.item(fmt.Sprintf("template %s of %s", id, filepath.Base(path)), subject)
		byID[id] = item
		if isNew {
			items = append(items, item)
		}
		b.addToTemplate(item, b.photo(fmt.Sprint(file, box), photo), media) // an image may show several subjects
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	if len(items) == 0 {
		return nil, nil, fmt.Errorf("%s has no rows below a header with TEMPLATE_ID, SUBJECT_ID, FILE, MEDIA_ID and FACE_X … FACE_HEIGHT", path)
	}
	return items, byID, nil
}

func (b *builder) addToTemplate(item, photo int, media string) {
	template := &b.Items[item]
	template.Photos = append(template.Photos, photo)
	template.Media = append(template.Media, media)
}

func (b *builder) ijbaPairs(metadata, comparisons string) ([]eval.Pair, error) {
	_, templates, err := b.ijbaTemplates(metadata)
	if err != nil {
		return nil, err
	}
	return templatePairs(comparisons, templates, func(_ textfile.Row, x, y int) (bool, error) {
		return b.Items[x].Person == b.Items[y].Person, nil
	})
}

// templatePairs reads rows that start with two templates' numbers. IJB-C has 15 million, so they are not kept as text.
func templatePairs(path string, templates map[string]int, same func(row textfile.Row, x, y int) (bool, error)) (pairs []eval.Pair, err error) {
	err = textfile.Rows(path, func(row textfile.Row) error {
		x, knowsX := templates[row.ID(0)]
		y, knowsY := templates[row.ID(min(1, len(row.Fields)-1))]
		if !knowsX || !knowsY || len(row.Fields) < 2 {
			if len(pairs) == 0 && row.IsHeading() {
				return nil
			}
			return row.Errorf("expected the numbers of two templates that the metadata lists")
		}
		isSame, err := same(row, x, y)
		pairs = append(pairs, eval.Pair{A: int32(x), B: int32(y), Same: isSame})
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(pairs) == 0 {
		return nil, fmt.Errorf("%s lists no pairs", path)
	}
	return pairs, nil
}

// readIJBC reads insightface's edition of IJB-B or IJB-C.
func readIJBC(b *builder) error {
	prefix := filepath.Join(cmp.Or(b.Pairs, filepath.Join(b.Data, "meta")), "ijbc_")
	if !exists(prefix + "face_tid_mid.txt") {
		if other := strings.TrimSuffix(prefix, "c_") + "b_"; exists(other + "face_tid_mid.txt") {
			prefix = other
		}
	}
	faces, err := table(prefix + "name_5pts_score.txt")
	if err != nil {
		return err
	}
	for _, row := range faces {
		values, err := numbers(row, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
		if err != nil {
			return err
		}
		photo, err := listed(row, filepath.Join(b.Data, "loose_crop"), row.Fields[0])
		if err != nil {
			return err
		}
		photo.Landmarks = new(align.Landmarks)
		for i := range photo.Landmarks {
			photo.Landmarks[i] = complex(values[2*i], values[2*i+1])
		}
		if b.photo(row.Fields[0], photo) == len(b.Quality) {
			b.Quality = append(b.Quality, float32(values[10]))
		}
	}
	members, err := table(prefix + "face_tid_mid.txt")
	if err != nil {
		return err
	}
	for _, row := range members {
		photo, known := b.photoAt[row.Fields[0]]
		if !known || len(row.Fields) != 3 {
			return row.Errorf("expected an image that has landmarks, its template and its media")
		}
		item, _ := b.item(row.ID(1), "template "+row.ID(1))
		b.addToTemplate(item, photo, row.ID(2))
	}
	pairs, err := templatePairs(prefix+"template_pair_label.txt", b.itemAt, func(row textfile.Row, _, _ int) (bool, error) { return isSame(row, 2) })
	b.Pooling = eval.ByMedia
	b.Parts = []eval.Part{{Pairs: pairs}}
	return err
}
