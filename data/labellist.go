package data

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/internal/textfile"
)

// labelList reads a table with the columns path and label. Its paths are absolute, or relative to its own folder.
type labelList struct {
	folder        string
	columns       []int // of the path and the label; nil before the header or the first file
	firstFailure  error // of a row before those, which may be a title
	labelOf       map[string]string
	photosByLabel map[string][]Photo
}

// readLabelList gives the people in the order of their names, and each one's photos in that of their paths, as a folder would.
func readLabelList(file string) (people People, err error) {
	l := labelList{folder: filepath.Dir(file), labelOf: map[string]string{}, photosByLabel: map[string][]Photo{}}
	if kind := media.KindInFolder(file); kind != media.Other {
		return nil, fmt.Errorf("%s is one image or video, and not a folder of people or a list of paths and labels", file)
	}
	if err := textfile.RowsAndRemarks(file, l.add); err != nil {
		return nil, err
	}
	if len(l.labelOf) == 0 {
		return nil, errors.Join(fmt.Errorf("%s lists no files: it needs the columns path and label", file), l.firstFailure)
	}
	if err := l.nameBelowCommonFolder(); err != nil {
		return nil, err
	}
	for _, label := range slices.SortedFunc(slices.Values(slices.Sorted(maps.Keys(l.photosByLabel))), compareNaturally) {
		photos := l.photosByLabel[label]
		slices.SortStableFunc(photos, func(a, b Photo) int { return compareNaturally(a.Name, b.Name) })
		people = append(people, Person{Name: label, Photos: photos})
	}
	return people, checkLabelsDiffer(file, people)
}

// nameBelowCommonFolder names the photos as if the user had given the deepest folder that holds them all.
func (l *labelList) nameBelowCommonFolder() (err error) {
	common := ""
	for _, photos := range l.photosByLabel {
		for i := range photos {
			if photos[i].Name, err = filepath.Abs(photos[i].Path); err != nil {
				return err
			}
			common = cmp.Or(common, photos[i].Name)
			for !strings.HasSuffix(common, "/") || !strings.HasPrefix(photos[i].Name, common) {
				common, _ = filepath.Split(strings.TrimSuffix(common, "/"))
			}
		}
	}
	for _, photos := range l.photosByLabel {
		for i := range photos {
			photos[i].Name = photos[i].Name[len(common):]
		}
	}
	return nil
}

func (l *labelList) add(row textfile.Row) error {
	columnOf := func(name string) int {
		return slices.IndexFunc(row.Fields, func(field string) bool { return strings.EqualFold(field, name) })
	}
	if header := []int{columnOf("path"), columnOf("label")}; slices.Min(header) >= 0 {
		l.columns = header
		return nil
	}
	if l.columns != nil {
		return l.addFile(row, l.columns)
	}
	// Without a header there are just those two, in that order.
	err := l.addFile(row, []int{0, 1})
	switch {
	case len(l.labelOf) > 0 && len(row.Fields) > 2:
		return row.Errorf("there are %d fields: add a header that names the columns path and label", len(row.Fields))
	case len(l.labelOf) > 0, len(row.Fields) > 0 && looksLikeAFile(row.Fields[0]):
		return err
	}
	l.firstFailure = cmp.Or(l.firstFailure, err)
	return nil
}

func (l *labelList) addFile(row textfile.Row, columns []int) error {
	if len(row.Fields) <= slices.Max(columns) || row.Fields[columns[1]] == "" {
		if row.IsRemark() {
			return nil
		}
		return row.Errorf("a path and a label are needed")
	}
	name := filepath.Clean(strings.ReplaceAll(row.Fields[columns[0]], `\`, "/"))
	label := strings.Join(strings.Fields(usualSpelling(row.Fields[columns[1]])), " ")
	path, exists := l.locate(name)
	if !exists {
		if row.IsRemark() {
			return nil
		}
		return row.Errorf("there is no file %s", path)
	}
	if earlier, isListed := l.labelOf[path]; isListed && earlier != label {
		return row.Errorf("%s already has the label %s", name, earlier)
	} else if isListed {
		return nil
	}
	l.labelOf[path] = label
	l.photosByLabel[label] = append(l.photosByLabel[label], Photo{Path: path, kind: media.KindWhenNamed(path), isListed: true})
	return nil
}

// locate allows for the ways in which systems spell accents.
func (l *labelList) locate(name string) (path string, exists bool) {
	for _, spelling := range []string{name, usualSpelling(name), norm.NFD.String(name)} {
		path = spelling
		if !filepath.IsAbs(path) {
			path = filepath.Join(l.folder, path)
		}
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path, true
		}
	}
	return path, false
}

// checkLabelsDiffer refuses labels that differ only in case, which may or may not be one person.
func checkLabelsDiffer(file string, people People) error {
	spellings := map[string]string{}
	for _, person := range people {
		if other, isTaken := spellings[foldName(person.Name)]; isTaken {
			return fmt.Errorf("%s has the labels %q and %q: spell one person's alike, and two people's apart by more than case", file, other, person.Name)
		}
		spellings[foldName(person.Name)] = person.Name
	}
	return nil
}

// looksLikeAFile tells a row whose file is missing from a title.
var looksLikeAFile = regexp.MustCompile(`\.[A-Za-z][A-Za-z0-9]{1,3}$`).MatchString
