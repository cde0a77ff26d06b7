package gallery

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
)

// Entry is an enrolled unit vector, with the margin by which it raises a threshold.
type Entry struct {
	Vector []float32
	Margin float64
}

// UnknownMargin is that of the vectors of format version 1.
const UnknownMargin = -1

var toVersion2 = fmt.Sprintf(`
	ALTER TABLE vectors ADD COLUMN margin REAL NOT NULL DEFAULT %d;
	PRAGMA user_version = 2;`, UnknownMargin)

// Enrol stores entries of a model under a name, if check accepts them beside those that the name has.
// It counts the new ones: a vector that is enrolled again is stored once.
func (g *Gallery) Enrol(ctx context.Context, model, name string, entries []Entry, check func(enrolled []Entry) error) (added int, err error) {
	name = cleanName(name)
	if name == "" || strings.EqualFold(name, "unknown") || strings.ContainsFunc(name, unicode.IsControl) {
		return 0, fmt.Errorf("%q cannot be a name: it must not be empty or \"unknown\", nor hold control characters", name)
	}
	if err := g.CheckModel(model); err != nil {
		return 0, err
	}
	err = g.change(ctx, func(tx *sql.Tx) error {
		if err := upgrade(tx); err != nil {
			return err
		}
		enrolled, rows, err := entriesOf(tx, name)
		if err != nil {
			return err
		}
		if err := check(enrolled); err != nil {
			return err
		}
		added, err = store(tx, name, entries, enrolled, rows)
		return err
	})
	if err != nil {
		return 0, err
	}
	return added, nil
}

func versionOf(tx *sql.Tx) (version int, err error) {
	err = tx.QueryRow("PRAGMA user_version").Scan(&version)
	return version, err
}

// upgrade is only for enrolling, so that reading or removing leaves an older file in its format.
func upgrade(tx *sql.Tx) error {
	version, err := versionOf(tx)
	if err != nil || version != 1 {
		return err
	}
	_, err = tx.Exec(toVersion2)
	return err
}

func entriesOf(tx *sql.Tx, name string) (entries []Entry, rows []int64, err error) {
	var row int64
	var blob sql.RawBytes
	var margin float64
	err = eachRow(tx, "SELECT rowid, vector, margin FROM vectors WHERE name = ?", []any{&row, &blob, &margin}, func() error {
		entries = append(entries, Entry{appendValues(nil, blob), margin})
		rows = append(rows, row)
		return nil
	}, name)
	return entries, rows, err
}

func store(tx *sql.Tx, name string, entries, enrolled []Entry, rows []int64) (added int, err error) {
	for _, entry := range entries {
		if same := indexOf(enrolled, entry.Vector); same >= 0 {
			_, err := tx.Exec("UPDATE vectors SET margin = ? WHERE rowid = ? AND margin = ?", entry.Margin, rows[same], UnknownMargin)
			if err != nil {
				return 0, err
			}
			continue
		}
		blob, err := binary.Append(nil, binary.LittleEndian, entry.Vector)
		if err != nil {
			return 0, err
		}
		var row int64
		if err := tx.QueryRow("INSERT INTO vectors VALUES (?, ?, ?) RETURNING rowid", name, blob, entry.Margin).Scan(&row); err != nil {
			return 0, err
		}
		enrolled = append(enrolled, entry)
		rows = append(rows, row)
		added++
	}
	return added, nil
}

// indexOf allows for rounding, by which one photo's vector differs between batches and machines.
func indexOf(entries []Entry, vector []float32) int {
	const largestSquaredDistance = 1e-3
	return slices.IndexFunc(entries, func(entry Entry) bool {
		if len(entry.Vector) != len(vector) {
			return false
		}
		var squares float32
		for i, value := range entry.Vector {
			squares += (value - vector[i]) * (value - vector[i])
		}
		return squares < largestSquaredDistance
	})
}

func appendValues(values []float32, blob []byte) []float32 {
	for i := 0; i+4 <= len(blob); i += 4 {
		values = append(values, math.Float32frombits(binary.LittleEndian.Uint32(blob[i:])))
	}
	return values
}
