// Package textfile reads the lists and tables that users write by hand or save from spreadsheets.
package textfile

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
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

// Row is a line of a table.
type Row struct {
	Path   string
	Line   int
	Text   string   // as it stands, without its line end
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
	if err != nil {
		return 0, err
	}
	if value != math.Trunc(value) || math.Abs(value) > 1<<53 {
		return 0, r.Errorf("field %d is %q, which is not a whole number", field+1, r.Fields[field])
	}
	return int(value), nil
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

// IsRemark reports whether a row has no fields or is a comment. Data that starts with a spreadsheet's error, such as #N/A, is not.
func (r Row) IsRemark() bool {
	if len(r.Fields) == 0 || r.Line == 1 && strings.HasPrefix(r.Text, "sep=") { // Excel's note of the separator
		return true
	}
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
	return RowsAndRemarks(path, func(row Row) error {
		if row.IsRemark() {
			return nil
		}
		return visit(row)
	})
}

// RowsAndRemarks is Rows without passing anything over, for a caller who can tell a name such as #1 from a comment.
func RowsAndRemarks(path string, visit func(Row) error) error {
	text, err := Read(path)
	if err != nil {
		return err
	}
	separator := findSeparator(text)
	for line := 1; text != ""; {
		row := Row{Path: path, Line: line, Text: firstRow(text)}
		if row.Fields, err = split(row.Text, separator); err != nil {
			return row.Errorf("a quotation mark is out of place")
		}
		if err := visit(row); err != nil {
			return err
		}
		text = strings.TrimPrefix(text[len(row.Text):], "\n")
		line += 1 + strings.Count(row.Text, "\n")
	}
	return nil
}

// brokenField is a quoted first field with line breaks in it, as in a file's name, and the fields after it.
var brokenField = regexp.MustCompile(`^"(?:[^"\n]|"")*(?:\n(?:[^"\n]|"")*){1,8}"[\t;,|].*`)

// firstRow is the first line, or more if a quoted field goes on.
func firstRow(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	if strings.Count(line, `"`)%2 == 0 || strings.HasSuffix(line, `"`) {
		return line
	}
	return cmp.Or(brokenField.FindString(text), line)
}

// All returns every row that Rows would visit.
func All(path string) (rows []Row, err error) {
	err = Rows(path, func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

var quoted = regexp.MustCompile(`"[^"\n]*"`)

// findSeparator picks the first candidate that at least half of the opening lines hold outside quotation marks.
func findSeparator(text string) rune {
	unquoted := quoted.ReplaceAllString(text[:min(len(text), 1<<16)], "field")
	opening := slices.DeleteFunc(strings.Split(unquoted, "\n"), func(line string) bool {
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
		reader.Comma = separator
		reader.LazyQuotes = true
		reader.TrimLeadingSpace = separator != '\t'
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
