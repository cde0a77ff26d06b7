// Package textfile reads the lists and tables that users write by hand or save from spreadsheets.
package textfile

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the largest text file that is read. The landmarks of 40 million photos fit.
const MaxBytes = 4 << 30

// Read returns a file as UTF-8 with \n line ends. A byte order mark says if it is UTF-16.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > MaxBytes {
		return "", fmt.Errorf("%s is larger than the limit of %d GiB for a text file", path, MaxBytes>>30)
	}
	var text strings.Builder
	if _, err := io.Copy(&text, transform.NewReader(file, unicode.BOMOverride(transform.Nop))); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if strings.Contains(text.String(), "\x00") {
		return "", fmt.Errorf("%s is not text: save it as UTF-8", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.String()), nil
}

// Row is a line that is not empty.
type Row struct {
	Path   string
	Line   int
	Fields []string // trimmed, and without empty ones at the end
}

// Errorf makes an error that names the row's file and line.
func (r Row) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", r.Path, r.Line, fmt.Errorf(format, args...))
}

// Number reads a field as a finite number, with a decimal point or comma.
func (r Row) Number(field int) (float64, error) {
	if field >= len(r.Fields) {
		return 0, r.Errorf("there are %d fields, and at least %d are needed", len(r.Fields), field+1)
	}
	value, err := strconv.ParseFloat(strings.Replace(r.Fields[field], ",", ".", 1), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, r.Errorf("field %d is %q, which is not a number", field+1, r.Fields[field])
	}
	return value, nil
}

// Int reads a field as a whole number.
func (r Row) Int(field int) (int, error) {
	value, err := r.Number(field)
	if err == nil && (value != math.Trunc(value) || math.Abs(value) > 1<<53) {
		err = r.Errorf("field %d is %q, which is not a whole number", field+1, r.Fields[field])
	}
	return int(value), err
}

// IsHeading reports whether a row could be a title or a header, and not data with a slip in it: it has hardly a number.
func (r Row) IsHeading() bool {
	numbers := 0
	for field := range r.Fields {
		if _, err := r.Number(field); err == nil {
			numbers++
		}
	}
	return numbers < 2 && 2*numbers < len(r.Fields)
}

// isComment is false for data that starts with a spreadsheet's error, such as #N/A.
func (r Row) isComment() bool {
	return strings.HasPrefix(r.Fields[0]+" ", "# ") || strings.HasPrefix(r.Fields[0], "#") && r.IsHeading()
}

// ID reads a field that names something, so that 7 and a spreadsheet's 7.0 are the same.
func (r Row) ID(field int) string {
	if strings.ContainsAny(r.Fields[field], ".,eE") {
		if number, err := r.Int(field); err == nil {
			return strconv.Itoa(number)
		}
	}
	return r.Fields[field]
}

// Rows calls visit for each row of a table whose fields are split by tabs, semicolons, commas, bars or spaces.
// Empty rows and comments, which start with #, are passed over.
func Rows(path string, visit func(Row) error) error {
	text, err := Read(path)
	if err != nil {
		return err
	}
	separator, line := findSeparator(text), 0
	for content := range strings.Lines(text) {
		line++
		row := Row{Path: path, Line: line}
		if row.Fields, err = split(content, separator); err != nil {
			return row.Errorf("a quotation mark is out of place")
		}
		if len(row.Fields) == 0 || row.isComment() {
			continue
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

// All returns every row that Rows would visit.
func All(path string) (rows []Row, err error) {
	err = Rows(path, func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// findSeparator picks the first candidate that at least half of the opening lines hold.
func findSeparator(text string) rune {
	opening := slices.DeleteFunc(strings.Split(text[:min(len(text), 1<<16)], "\n"), func(line string) bool {
		return strings.TrimSpace(line) == ""
	})
	for _, candidate := range "\t;,|" {
		holding := 0
		for _, line := range opening {
			if strings.ContainsRune(line, candidate) {
				holding++
			}
		}
		if 2*holding >= len(opening) {
			return candidate
		}
	}
	return ' '
}

func split(line string, separator rune) (fields []string, err error) {
	if strings.Contains(line, `"`) {
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, separator != '\t'
		if fields, err = reader.Read(); err != nil {
			return nil, err
		}
	} else if separator == ' ' {
		return strings.Fields(line), nil
	} else {
		fields = strings.Split(line, string(separator))
	}
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields, nil
}
