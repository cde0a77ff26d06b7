package data

import (
	"encoding/csv"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/textfile"
)

// LandmarkTable holds the rows of a landmarks file. A nil table has none.
type LandmarkTable struct {
	byPath map[string]*Landmarks
}

var landmarkColumns = []string{"path", "x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4", "x5", "y5"}

// ReadLandmarks reads rows of path, x1, y1 … x5, y5. A header may name the columns in another order, among others.
// An empty file name gives a nil table.
func ReadLandmarks(file string) (*LandmarkTable, error) {
	if file == "" {
		return nil, nil
	}
	table := &LandmarkTable{byPath: map[string]*Landmarks{}}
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
	if err == nil && len(table.byPath) == 0 {
		err = fmt.Errorf("%s has no rows of %s", file, strings.Join(landmarkColumns, ","))
	}
	return table, err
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
	var landmarks Landmarks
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
	key := pathKey(row.Fields[columns[0]])
	if earlier := t.byPath[key]; earlier != nil && *earlier != landmarks {
		return row.Errorf("%s already has other landmarks; keep one face for each photo", key)
	}
	t.byPath[key] = &landmarks
	return nil
}

// WriteLandmarks saves the photos' landmarks exactly, in the form that ReadLandmarks reads.
func WriteLandmarks(file string, photos []Photo) error {
	rows := [][]string{landmarkColumns}
	for _, photo := range photos {
		row := []string{"./" + photo.Name} // so that no name can pass for a formula or a comment
		for _, z := range photo.Landmarks {
			row = append(row, fmt.Sprint(real(z)), fmt.Sprint(imag(z)))
		}
		rows = append(rows, row)
	}
	return atomicfile.Write(file, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(rows) })
}

func pathKey(name string) string {
	return strings.TrimPrefix(path.Clean(norm.NFC.String(strings.ReplaceAll(name, `\`, "/"))), "/")
}

// Attach gives each photo without landmarks the row whose path is the longest ending of its own, and at least its Name.
func (t *LandmarkTable) Attach(photos []Photo) {
	if t == nil {
		return
	}
	for i := range photos {
		absolute, _ := filepath.Abs(photos[i].Path) // without a working directory nothing matches, which is reported
		ending, shortest := pathKey(absolute), len(pathKey(photos[i].Name))
		for more := true; more && len(ending) >= shortest && photos[i].Landmarks == nil; _, ending, more = strings.Cut(ending, "/") {
			photos[i].Landmarks = t.byPath[ending]
		}
	}
}
