package data

import (
	"fmt"
	"slices"

	"github.com/gridface/gridface/internal/textfile"
)

// Group is the people who share a value in one column of a table, such as gender: female.
type Group struct {
	Column, Value string
	People        []string
}

// ReadGroups reads a table with people's names in its first column, and a way to group them in each of the others.
// A header names those. Rows of other people are passed over, and so are empty cells.
func ReadGroups(file string, names []string) (groups []Group, err error) {
	index := newFolderIndex(names)
	var header []string
	places := map[[2]string]int{}
	isListed := map[string]bool{}
	err = textfile.RowsAndRemarks(file, func(row textfile.Row) error {
		if len(row.Fields) < 2 {
			return nil
		}
		person, found := index.find([]string{row.Fields[0], row.ID(0)})
		if !found {
			if len(isListed) == 0 && header == nil && !row.IsRemark() {
				header = row.Fields
			}
			return nil
		}
		if isListed[person] {
			return row.Errorf("%s is listed twice", person)
		}
		isListed[person] = true
		for i, value := range row.Fields[1:] {
			key := [2]string{fmt.Sprint("column ", i+2), foldName(value)}
			if i+1 < len(header) {
				key[0] = header[i+1]
			}
			if _, known := places[key]; !known {
				places[key] = len(groups)
				groups = append(groups, Group{Column: key[0], Value: key[1]})
			}
			groups[places[key]].People = append(groups[places[key]].People, person)
		}
		return nil
	})
	if err == nil && len(isListed) == 0 {
		err = fmt.Errorf("%s names none of these people in its first column, with a group beside it", file)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return compareNaturally(a.Column+"\x00"+a.Value, b.Column+"\x00"+b.Value) })
	return slices.DeleteFunc(groups, func(g Group) bool { return g.Value == "" }), err
}
