package data

import (
	"fmt"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/internal/textfile"
)

// Group is the people who share a value in one column of a table, such as gender: female.
type Group struct {
	Column, Value string
	People        []string
}

// groupTable reads the rows of known people. The first of those shows which column has the names.
type groupTable struct {
	people     folderIndex
	above      []textfile.Row // that first row: a title, the header, and other people
	nameColumn int
	header     []string
	isListed   map[string]bool
	groups     map[[2]string][]string // by column and value
}

// ReadGroups reads a table with a column of people's names, and a way to group them in each of the others.
// A header names those. Rows of other people are passed over, and so are empty cells.
func ReadGroups(file string, names []string) (groups []Group, err error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	t := groupTable{people: newFolderIndex(names), isListed: map[string]bool{}, groups: map[[2]string][]string{}}
	if err := textfile.RowsAndRemarks(file, t.add); err != nil {
		return nil, err
	}
	if len(t.groups) == 0 {
		return nil, fmt.Errorf("%s has no row with the name of one of these people, and a group beside it", file)
	}
	if missing := slices.DeleteFunc(names, func(name string) bool { return t.isListed[name] }); len(missing) > 0 {
		logrus.Warnf("%s lacks %d of these people, such as %s, so they are in no group", file, len(missing), missing[0])
	}
	for key, people := range t.groups {
		groups = append(groups, Group{key[0], key[1], people})
	}
	slices.SortFunc(groups, func(a, b Group) int { return compareNaturally(a.Column+"\x00"+a.Value, b.Column+"\x00"+b.Value) })
	return groups, nil
}

func (t *groupTable) personIn(row textfile.Row, column int) (string, bool) {
	if column >= len(row.Fields) {
		return "", false
	}
	return t.people.find([]string{row.Fields[column], row.ID(column)})
}

// begin reports whether a row is the first of a known person.
func (t *groupTable) begin(row textfile.Row) bool {
	for t.nameColumn = range row.Fields {
		if _, found := t.personIn(row, t.nameColumn); !found {
			continue
		}
		if header := slices.IndexFunc(t.above, func(above textfile.Row) bool { return len(above.Fields) >= len(row.Fields) }); header >= 0 {
			t.header = t.above[header].Fields
		}
		return true
	}
	if !row.IsRemark() {
		t.above = append(t.above, row)
	}
	return false
}

func (t *groupTable) add(row textfile.Row) error {
	if len(t.isListed) == 0 && !t.begin(row) {
		return nil
	}
	person, found := t.personIn(row, t.nameColumn)
	if !found {
		return nil
	}
	if t.isListed[person] {
		return row.Errorf("%s is listed twice", person)
	}
	t.isListed[person] = true
	for column, value := range row.Fields {
		key := [2]string{fmt.Sprint("column ", column+1), foldName(value)}
		if column < len(t.header) {
			key[0] = t.header[column]
		}
		if column != t.nameColumn && value != "" {
			t.groups[key] = append(t.groups[key], person)
		}
	}
	return nil
}
