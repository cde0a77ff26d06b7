package data

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/textfile"
)

// LandmarkTable holds the rows of a landmarks file. A nil table has none.
type LandmarkTable struct {
	byPath    map[string]*align.Landmarks
	respelled map[string]*align.Landmarks // by the usual spelling, the rows whose paths have another
}

var landmarkColumns = []string{"path", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4", "x5", "y5"}

// ReadLandmarks reads rows of path, x1, y1 … x5, y5. A header may name the columns in another order, among others.
// Without one, the order x1 … x5, y1 … y5 is told by the shapes that the points make. An empty file name gives a nil table.
func ReadLandmarks(file string) (*LandmarkTable, error) {
	if file == "" {
		return nil, nil
	}
	table := &LandmarkTable{byPath: map[string]*align.Landmarks{}, respelled: map[string]*align.Landmarks{}}
	var columns []int
	err := textfile.Rows(file, func(row textfile.Row) (err error) {
		if slices.ContainsFunc(row.Fields, func(field string) bool { return strings.EqualFold(field, "x1") }) {
			columns, err = headerColumns(row)
			return err
		}
		if columns != nil {
			return table.add(row, columns)
		}
		if len(table.byPath) == 0 && row.IsHeading() {
			return nil // a title, or a header with other names
		}
		if len(row.Fields) != len(landmarkColumns) {
			return row.Errorf("there are %d fields, not the 11 of %s; a header with those names can pick them from more",
				len(row.Fields), strings.Join(landmarkColumns, ","))
		}
		return table.add(row, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10})
	})
	if err != nil {
		return nil, err
	}
	if len(table.byPath) == 0 {
		return nil, fmt.Errorf("%s has no rows of %s", file, strings.Join(landmarkColumns, ","))
	}
	if columns == nil && table.hasAllXFirst() {
		logrus.Infof("the columns of %s are read as path,x1…x5,y1…y5, since only so do its points form faces", file)
		for _, landmarks := range table.byPath {
			*landmarks = withAllXFirst(*landmarks)
		}
	}
	return table, nil
}

// withAllXFirst takes the same ten numbers in the order that MTCNN writes.
func withAllXFirst(asPairs align.Landmarks) (landmarks align.Landmarks) {
	var numbers []float64
	for _, z := range asPairs {
		numbers = append(numbers, real(z), imag(z))
	}
	for i := range landmarks {
		landmarks[i] = complex(numbers[i], numbers[len(landmarks)+i])
	}
	return landmarks
}

// hasAllXFirst reports whether most rows make a better face in that order. One row alone may pass for a face in both.
func (t *LandmarkTable) hasAllXFirst() bool {
	better := 0
	for _, asPairs := range t.byPath {
		if other := withAllXFirst(*asPairs); other.FormFace() && !(asPairs.Likeness() >= other.Likeness()) {
			better++
		}
	}
	return 2*better > len(t.byPath)
}

func headerColumns(header textfile.Row) (columns []int, err error) {
	for _, name := range landmarkColumns {
		column := slices.IndexFunc(header.Fields, func(field string) bool { return strings.EqualFold(field, name) })
		if column < 0 && name != "path" {
			return nil, header.Errorf("the header has no column %s", name)
		}
		columns = append(columns, max(column, 0))
	}
	return columns, nil
}

func (t *LandmarkTable) add(row textfile.Row, columns []int) error {
	if len(row.Fields) <= slices.Max(columns) {
		return row.Errorf("there are %d fields, and %d are needed", len(row.Fields), slices.Max(columns)+1)
	}
	var landmarks align.Landmarks
	for i := range landmarks {
		x, err := row.Number(columns[1+2*i])
		if err != nil {
			return err
		}
		y, err := row.Number(columns[2+2*i])
		if err != nil {
			return err
		}
		landmarks[i] = complex(x, y)
	}
	key := pathKey(fromURI(row.Fields[columns[0]]))
	if earlier := t.byPath[key]; earlier != nil && *earlier != landmarks {
		return row.Errorf("%s already has other landmarks; keep one face for each photo", key)
	}
	t.byPath[key] = &landmarks
	if usual := usualPath(key); usual != key {
		t.respelled[usual] = &landmarks
	}
	return nil
}

// WriteLandmarks saves the photos' landmarks and names exactly, in the form that ReadLandmarks reads.
func WriteLandmarks(file string, photos []Photo) error {
	table := fmt.Appendln(nil, strings.Join(landmarkColumns, ","))
	for _, photo := range photos {
		table = append(table, pathField(photo.Name)...)
		for _, z := range photo.Landmarks {
			table = fmt.Appendf(table, ",%v,%v", real(z), imag(z))
		}
		table = append(table, '\n')
	}
	return atomicfile.WriteBytes(file, table)
}

const uriScheme = "file:"

// pathField starts with ./ so that no name can pass for a formula or a comment. A name that a table's reader
// would break or trim becomes a file: URI.
func pathField(name string) string {
	field := "./" + name
	if strings.ContainsFunc(name, unicode.IsControl) || strings.TrimSpace(field) != field {
		field = uriScheme + (&url.URL{Path: field}).EscapedPath()
	}
	if strings.ContainsAny(field, `,;|"`) {
		field = `"` + strings.ReplaceAll(field, `"`, `""`) + `"`
	}
	return field
}

func fromURI(field string) string {
	escaped, isURI := strings.CutPrefix(field, uriScheme)
	if !isURI {
		return field
	}
	name, err := url.PathUnescape(escaped)
	if err != nil {
		return field
	}
	return name
}

func pathKey(name string) string { return strings.TrimPrefix(path.Clean(name), "/") }

// usualPath makes the spellings of a path on different systems compare equal.
func usualPath(name string) string {
	return pathKey(usualSpelling(strings.ReplaceAll(name, `\`, "/")))
}

// Attach gives each photo without landmarks the row whose path is the longest ending of its own, and at least its Name.
func (t *LandmarkTable) Attach(photos []Photo) {
	if t == nil {
		return
	}
	for i := range photos {
		absolute, _ := filepath.Abs(photos[i].Path) // without a working directory nothing matches, which is reported
		if photos[i].Landmarks == nil {
			photos[i].Landmarks = t.find(pathKey(absolute), len(pathKey(photos[i].Name)))
		}
	}
}

// find drops one folder after another from the start of a path, until a row has what is left.
func (t *LandmarkTable) find(ending string, shortest int) *align.Landmarks {
	for len(ending) >= shortest {
		usual := usualPath(ending)
		if found := cmp.Or(t.byPath[ending], t.byPath[usual], t.respelled[usual]); found != nil {
			return found
		}
		_, rest, hasFolder := strings.Cut(ending, "/")
		if !hasFolder {
			break
		}
		ending = rest
	}
	return nil
}
