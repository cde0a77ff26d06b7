package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/internal/textfile"
)

func lfwImages(root string) string {
	return firstThere(root, "images", "lfw", "lfw-deepfunneled", "lfw_funneled")
}

// readLFW reads View 2's pairs.txt, or one of View 1's files, whose single block it cuts into ten balanced folds.
func readLFW(b *builder) error {
	path, err := b.protocolFile("pairs.txt")
	if err != nil {
		return err
	}
	rows, err := table(path)
	if err != nil {
		return err
	}
	header := rows[0]
	rows = rows[1:]
	counts, err := numbers(header, 0, len(header.Fields)-1)
	if err != nil {
		return fmt.Errorf("%w; the pairs need a header such as \"10 300\"", err)
	}
	folds := 1
	each := int(counts[1])
	if len(header.Fields) > 1 {
		folds = int(counts[0])
	}
	if folds < 1 || folds > 255 || each < 1 || len(rows) != 2*folds*each {
		return header.Errorf("the header promises %d × %d pairs of each kind, but %d pairs follow", folds, each, len(rows))
	}
	pairs := make([]eval.Pair, len(rows))
	root := lfwImages(b.Data)
	for i, row := range rows {
		if pairs[i], err = b.lfwPair(row, root); err != nil {
			return err
		}
		pairs[i].Fold = uint8(1 + i/(2*each))
		if folds == 1 {
			pairs[i].Fold = uint8(1 + i%each*10/each)
		}
	}
	b.Parts = []eval.Part{{Pairs: pairs}}
	return nil
}

func (b *builder) lfwPair(row textfile.Row, root string) (pair eval.Pair, err error) {
	side := func(nameField, numberField int) (int32, error) {
		number, err := row.Int(numberField)
		if err != nil {
			return 0, err
		}
		person := row.Fields[nameField]
		photo, err := listed(row, root, fmt.Sprintf("%s/%[1]s_%04d.jpg", person, number))
		return int32(b.set(photo.Path, person, photo)), err
	}
	count := len(row.Fields)
	if count != 3 && count != 4 {
		return pair, row.Errorf("there are %d fields, not those of \"name i j\" or \"name i name j\"", count)
	}
	pair.A, err = side(0, 1)
	if err != nil {
		return pair, err
	}
	pair.B, err = side(2*(count-3), count-1)
	pair.Same = count == 3 || row.Fields[0] == row.Fields[2]
	return pair, err
}

func readLFWIdentification(b *builder) (err error) {
	if b.Gallery == "" && b.Probes == "" {
		return b.rebuildIdentification()
	}
	if b.Gallery == "" || b.Probes == "" || b.People != "" {
		return errors.New("give both --gallery and --probes, and then no --people")
	}
	var part eval.Part
	part.Gallery, err = b.imageList(b.Gallery)
	if err != nil {
		return err
	}
	part.Probes, err = b.imageList(b.Probes)
	b.Parts = []eval.Part{part}
	return err
}

// imageList reads one image a line, as Name/Name_0001.jpg or Name_0001.jpg.
func (b *builder) imageList(path string) (items []int, err error) {
	root := lfwImages(b.Data)
	err = textfile.Rows(path, func(row textfile.Row) error {
		name := strings.ReplaceAll(row.Fields[0], `\`, "/")
		if filepath.Ext(name) == "" && len(items) == 0 {
			return nil // a header
		}
		if underscore := strings.LastIndex(name, "_"); !strings.Contains(name, "/") && underscore > 0 {
			name = name[:underscore] + "/" + name
		}
		photo, err := listed(row, root, name)
		items = append(items, b.set(photo.Path, filepath.Base(filepath.Dir(name)), photo))
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("%s lists no images", path)
	}
	return items, nil
}

// rebuildIdentification follows the counts of Best-Rowden et al. 2014, whose own lists are not public.
func (b *builder) rebuildIdentification() error {
	const mated, distractors = 596, 3653
	b.Note = "Approximate: the split is rebuilt from its published counts, so it compares only roughly with published figures."
	people, err := data.FindPeople(lfwImages(b.Data), b.People, b.Landmarks)
	if err != nil {
		return err
	}
	slices.SortFunc(people, func(p, q data.Person) int { return cmp.Compare(seeded.Lottery(p.Name), seeded.Lottery(q.Name)) })
	closed := eval.Part{Name: "closed set"}
	open := eval.Part{Name: "open set"}
	for _, person := range people {
		slices.SortStableFunc(person.Photos, func(p, q data.Photo) int { // the most frontal is enrolled
			if p.Landmarks == nil || q.Landmarks == nil {
				return 0
			}
			return cmp.Compare(q.Landmarks.Likeness(), p.Landmarks.Likeness())
		})
		var items []int
		for _, photo := range person.Photos {
			items = append(items, b.set(photo.Path, person.Name, photo))
		}
		if len(items) > 1 && len(open.Gallery) < mated {
			closed.Gallery = append(closed.Gallery, items[0])
			closed.Probes = append(closed.Probes, items[1:]...)
			open.Gallery = append(open.Gallery, items[0])
			open.Probes = append(open.Probes, items[len(items)/2])
			continue
		}
		open.Probes = append(open.Probes, items...)
		if len(items) == 1 && len(closed.Gallery)-len(open.Gallery) < distractors {
			closed.Gallery = append(closed.Gallery, items[0])
		}
	}
	b.Parts = []eval.Part{closed, open}
	return nil
}
