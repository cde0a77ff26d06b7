package embed

import (
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// rowWriter writes the embedding of one set after another. It is also given the sets that have none.
type rowWriter func(Embedding) error

// format starts a file of so many vectors of a size.
type format func(w io.Writer, sets, size int) (rowWriter, error)

var formats = map[string]format{".npy": npyOutput, ".csv": csvOutput, ".jsonl": jsonOutput}

// Output is a file for embeddings.
type Output struct {
	path        string
	begin       format
	isArray     bool // its rows have no names
	withWeights bool
}

// OutputFor picks the format by a file's ending.
func OutputFor(path string, withWeights bool) (Output, error) {
	ending := strings.ToLower(filepath.Ext(path))
	begin, known := formats[ending]
	if !known {
		return Output{}, fmt.Errorf("--out %s: end it with .npy, .csv or .jsonl", path)
	}
	if withWeights && ending != ".jsonl" {
		return Output{}, fmt.Errorf("--out %s: only .jsonl can hold the frames' weights", path)
	}
	return Output{path: path, begin: begin, isArray: ending == ".npy", withWeights: withWeights}, nil
}

// npyOutput streams its rows, which the libraries cannot. They have no names, so a failed set keeps its place as NaN.
func npyOutput(w io.Writer, sets, size int) (rowWriter, error) {
	const headerSize = 118 // after ten bytes, so that the data is aligned
	header := fmt.Sprintf("{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d), }", sets, size)
	_, err := fmt.Fprintf(w, "\x93NUMPY\x01\x00%c\x00%-*s\n", headerSize, headerSize-1, header)
	return func(e Embedding) error {
		if e.Vector == nil {
			e.Vector = slices.Repeat([]float32{float32(math.NaN())}, size)
		}
		return binary.Write(w, binary.LittleEndian, e.Vector)
	}, err
}

// AsText keeps a spreadsheet from taking a name for a formula.
func AsText(name string) string {
	if name != "" && strings.ContainsRune("=+-@\t\r", rune(name[0])) {
		return "'" + name
	}
	return name
}

func csvOutput(w io.Writer, _, size int) (rowWriter, error) {
	write := func(first string, cell func(i int) string) error {
		row := []string{first}
		for i := range size {
			row = append(row, cell(i))
		}
		return csv.NewWriter(w).WriteAll([][]string{row})
	}
	return func(e Embedding) error {
		if e.Vector == nil {
			return nil
		}
		return write(AsText(e.Set.Name), func(i int) string { return strconv.FormatFloat(float64(e.Vector[i]), 'g', -1, 32) })
	}, write("path", func(i int) string { return fmt.Sprint("e", i) })
}

func jsonOutput(w io.Writer, _, _ int) (rowWriter, error) {
	type frame struct {
		Path   string  `json:"path"`
		Weight float32 `json:"weight"`
	}
	return func(e Embedding) error {
		if e.Vector == nil {
			return nil
		}
		line := struct {
			Path      string    `json:"path"`
			Embedding []float32 `json:"embedding"`
			Frames    []frame   `json:"frames,omitempty"`
		}{Path: e.Set.Name, Embedding: e.Vector}
		for i, position := range e.Used {
			line.Frames = append(line.Frames, frame{e.Set.Photos[position].Path, e.Weights[i]})
		}
		return json.NewEncoder(w).Encode(line)
	}, nil
}
