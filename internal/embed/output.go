package embed

import (
	"bufio"
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gridface/gridface/internal/atomicfile"
)

// rowWriter writes the embedding of one set after another. It is also given the sets that have none.
type rowWriter func(Embedding, Place) error

// format starts a file of vectors of a size.
type format func(w io.Writer, size int) (rowWriter, error)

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

// write makes the file of the rows that fill gives, whole or not at all.
func (o Output) write(size int, fill func(rowWriter) error) error {
	return atomicfile.WriteSeeking(o.path, func(file *os.File) error {
		buffer := bufio.NewWriterSize(file, 1<<16)
		writeRow, err := o.begin(buffer, size)
		if err != nil {
			return err
		}
		rows := 0
		err = fill(func(e Embedding, place Place) error {
			rows++
			return writeRow(e, place)
		})
		if err != nil {
			return err
		}
		if err := buffer.Flush(); err != nil || !o.isArray {
			return err
		}
		_, err = file.WriteAt(npyHeader(rows, size), 0)
		return err
	})
}

func npyHeader(rows, size int) []byte {
	const headerSize = 118 // after ten bytes, so that the data is aligned
	header := fmt.Sprintf("{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d), }", rows, size)
	return fmt.Appendf(nil, "\x93NUMPY\x01\x00%c\x00%-*s\n", headerSize, headerSize-1, header)
}

// npyOutput streams its rows, which the libraries cannot. They have no names, so a failed set keeps its place as NaN.
func npyOutput(w io.Writer, size int) (rowWriter, error) {
	_, err := w.Write(npyHeader(0, size))
	return func(e Embedding, _ Place) error {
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

func csvOutput(w io.Writer, size int) (rowWriter, error) {
	write := func(first string, cell func(i int) string) error {
		row := []string{first}
		for i := range size {
			row = append(row, cell(i))
		}
		return csv.NewWriter(w).WriteAll([][]string{row})
	}
	return func(e Embedding, _ Place) error {
		if e.Vector == nil {
			return nil
		}
		return write(AsText(e.Set.Name), func(i int) string { return strconv.FormatFloat(float64(e.Vector[i]), 'g', -1, 32) })
	}, write("path", func(i int) string { return fmt.Sprint("e", i) })
}

func jsonOutput(w io.Writer, _ int) (rowWriter, error) {
	type frame struct {
		Path   string  `json:"path"`
		Weight float32 `json:"weight"`
	}
	return func(e Embedding, place Place) error {
		if e.Vector == nil {
			return nil
		}
		line := struct {
			Path string `json:"path"`
			Place
			Embedding []float32 `json:"embedding"`
			Frames    []frame   `json:"frames,omitempty"`
		}{Path: e.Set.Name, Place: place, Embedding: e.Vector}
		for i, position := range e.Used {
			line.Frames = append(line.Frames, frame{e.Set.Photos[position].Path, e.Weights[i]})
		}
		return json.NewEncoder(w).Encode(line)
	}, nil
}
