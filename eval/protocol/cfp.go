package protocol

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/textfile"
)

type cfpImage struct {
	row          textfile.Row
	name, person string // the name is below Data/Images
}

// readCFP gives frontal-profile, and then frontal-frontal. With a list of people, it keeps the pairs among them.
func readCFP(b *builder) error {
	folder := cmp.Or(b.Pairs, filepath.Join(b.Data, "Protocol"))
	lists := map[string]map[int]cfpImage{}
	people := map[string]bool{}
	for _, pose := range []string{"F", "P"} {
		rows, err := table(filepath.Join(folder, filepath.Base(firstThere(folder, "Pair_list_"+pose+".txt", "image_list_"+pose+".txt"))))
		if err != nil {
			return fmt.Errorf("%s needs CFP's Pair_list_%s.txt or image_list_%[2]s.txt: %w", folder, pose, err)
		}
		lists[pose] = map[int]cfpImage{}
		for _, row := range rows {
			index, err := row.Int(0)
			_, name, found := strings.Cut(strings.ReplaceAll(row.Fields[len(row.Fields)-1], `\`, "/"), "Images/")
			if err != nil || !found {
				return row.Errorf("expected a number and a path below Data/Images")
			}
			person, _, _ := strings.Cut(name, "/")
			lists[pose][index] = cfpImage{row, name, person}
			people[person] = true
		}
	}
	kept := slices.Sorted(maps.Keys(people))
	if b.People != "" {
		var err error
		if kept, err = data.ListedPeople(b.People, b.Data, kept); err != nil {
			return err
		}
		b.Note = fmt.Sprintf("Only the pairs among %d listed people.", len(kept))
	}
	for _, test := range []struct{ name, second string }{{"frontal-profile", "P"}, {"frontal-frontal", "F"}} {
		pairs, err := b.cfpPairs(filepath.Join(folder, "Split", "F"+test.second), lists["F"], lists[test.second], kept)
		if err != nil {
			return err
		}
		b.Parts = append(b.Parts, eval.Part{Name: test.name, Pairs: pairs})
	}
	return nil
}

func (b *builder) cfpPairs(folder string, first, second map[int]cfpImage, people []string) (pairs []eval.Pair, err error) {
	folds, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	root := filepath.Join(b.Data, "Data", "Images")
	add := func(image cfpImage) (int32, error) {
		photo, err := listed(image.row, root, image.name)
		return int32(b.set(photo.Path, image.person, photo)), err
	}
	for fold, entry := range slices.DeleteFunc(folds, func(e os.DirEntry) bool { return !e.IsDir() }) {
		for _, kind := range []string{"same", "diff"} {
			rows, err := table(filepath.Join(folder, entry.Name(), kind+".txt"))
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				indices, err := numbers(row, 0, 1)
				if err != nil {
					return nil, err
				}
				x, y := first[int(indices[0])], second[int(indices[1])]
				if x.name == "" || y.name == "" {
					return nil, row.Errorf("the image lists have no such pair")
				}
				if !slices.Contains(people, x.person) || !slices.Contains(people, y.person) {
					continue
				}
				itemX, err := add(x)
				if err != nil {
					return nil, err
				}
				itemY, err := add(y)
				if err != nil {
					return nil, err
				}
				pairs = append(pairs, eval.Pair{A: itemX, B: itemY, Fold: uint8(fold + 1), Same: kind == "same"})
			}
		}
	}
	if len(pairs) == 0 {
		return nil, fmt.Errorf("%s has no pairs of these people", folder)
	}
	return pairs, nil
}
