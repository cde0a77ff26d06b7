package data

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"

	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/textfile"
)

// Lists of people, as --people takes them.

// WritePeople saves a list that ListedPeople reads back exactly. A name that is not plain text is quoted, with Go's escapes.
func WritePeople(path string, names []string) error {
	var list []byte
	for _, name := range names {
		quoted := strconv.Quote(name)
		if quoted != `"`+strings.TrimSpace(name)+`"` || strings.HasPrefix(name, "#") {
			name = quoted
		}
		list = fmt.Appendln(list, name)
	}
	return atomicfile.WriteBytes(path, list)
}

// ListedPeople keeps the folders that a list names: by a whole line, or else by its first fields, or by the column that a header names.
// A line that starts with # is a comment, unless a folder has that name.
func ListedPeople(list, root string, folders []string) ([]string, error) {
	index := newFolderIndex(folders)
	listed := map[string]bool{}
	nameColumn := 0
	err := textfile.RowsAndRemarks(list, func(row textfile.Row) error {
		if !row.IsRemark() && nameColumn < len(row.Fields) {
			row.Fields = row.Fields[nameColumn:]
		}
		if folder, found := index.find(namesIn(row)); found {
			listed[folder] = true
			return nil
		}
		if row.IsRemark() {
			return nil
		}
		words := wordsOf(row)
		if len(words) == 1 && isNumber(words[0]) && !slices.ContainsFunc(folders, isNumber) {
			return nil // LFW's lists give the number of people first
		}
		if column := findNameColumn(row); len(listed) == 0 && column >= 0 {
			nameColumn = column
			return nil
		}
		return row.Errorf("%s has no folder for %q; start the line with # if it is not a person", root, row.Fields[0])
	})
	if err != nil {
		return nil, err
	}
	if len(listed) == 0 {
		return nil, fmt.Errorf("%s lists nobody", list)
	}
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return !listed[folder] }), nil
}

// findNameColumn is -1 for a row that is no header.
func findNameColumn(row textfile.Row) int {
	return slices.IndexFunc(row.Fields, func(field string) bool {
		firstWord, _, _ := strings.Cut(foldName(field), " ")
		return slices.Contains([]string{"name", "names", "person", "people", "id", "identity", "subject"}, firstWord)
	})
}

func isNumber(word string) bool { return strings.Trim(word, "0123456789") == "" }

func wordsOf(row textfile.Row) []string { return strings.Fields(strings.Join(row.Fields, " ")) }

// mostNameFields keeps the work on a long row in proportion to it. A longer name must have its line to itself.
const mostNameFields = 32

// namesIn lists the names that a row may stand for, the most literal first.
func namesIn(row textfile.Row) (names []string) {
	if unquoted, err := strconv.Unquote(row.Text); err == nil && strings.HasPrefix(row.Text, `"`) {
		names = append(names, unquoted)
	}
	names = append(names, row.Text, strings.TrimSpace(row.Text))
	// "Ann Lee 5" is Ann Lee before it is Ann.
	for count := min(len(row.Fields), mostNameFields); count > 0; count-- {
		names = append(names, strings.Join(row.Fields[:count], " "), strings.Join(row.Fields[:count], ", "))
	}
	if words := wordsOf(row); len(words) > 1 && isNumber(words[1]) {
		names = append(names, words[0])
	}
	return names
}

// folderIndex finds a folder by its name, or by a spelling that looks alike.
type folderIndex map[string]string

func newFolderIndex(folders []string) folderIndex {
	index := folderIndex{}
	for _, folder := range folders {
		index[foldName(folder)] = folder
	}
	delete(index, "") // an empty line names nobody
	for _, folder := range folders {
		index[folder] = folder
	}
	return index
}

func (index folderIndex) find(names []string) (folder string, found bool) {
	for _, name := range names {
		for _, spelling := range []string{name, foldName(name)} {
			if folder, found := index[spelling]; found {
				return folder, true
			}
		}
	}
	return "", false
}

func foldName(name string) string {
	return strings.Join(strings.Fields(strings.ToLower(usualSpelling(name))), " ")
}

// usualSpelling is a name in composed UTF-8. One that is not UTF-8 is taken for Latin-1, as Windows writes it.
func usualSpelling(name string) string {
	if !utf8.ValidString(name) {
		name, _ = charmap.Windows1252.NewDecoder().String(name) // every byte has a meaning
	}
	return norm.NFC.String(name)
}
