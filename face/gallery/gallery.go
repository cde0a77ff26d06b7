// Package gallery keeps the vectors of enrolled people in one SQLite file.
package gallery

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"
	_ "modernc.org/sqlite" // the driver

	"github.com/gridface/gridface/internal/atomicfile"
)

// FormatVersion is that of the galleries that this program writes, and the newest that it reads.
const FormatVersion = 2

const applicationID = 0x47726446 // "GrdF"

var schema = fmt.Sprintf(`
	PRAGMA application_id = %d;
	PRAGMA user_version = %d;
	CREATE TABLE gallery (model TEXT NOT NULL, revision INTEGER NOT NULL);
	CREATE TABLE vectors (name TEXT NOT NULL, vector BLOB NOT NULL, margin REAL NOT NULL);
	CREATE INDEX by_name ON vectors (name);`, applicationID, FormatVersion)

// Gallery is safe for many goroutines and many processes. Each change is whole or absent, even after a kill.
type Gallery struct {
	path  string
	db    *sql.DB
	model string

	loading sync.Mutex
	loaded  *index
}

// Open opens a gallery that exists.
func Open(path string) (*Gallery, error) { return open(path, "") }

// OpenOrCreate makes the gallery if need be, for the model with the given identity. Only its owner can read it.
func OpenOrCreate(path, model string) (*Gallery, error) {
	if err := os.MkdirAll(filepath.Dir(path), atomicfile.PrivateFolder); err != nil {
		return nil, err
	}
	// Closing a file drops this process's locks on it, so one that exists is left to SQLite.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	return open(path, model)
}

func open(path, newModel string) (*Gallery, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	// secure_delete overwrites what is removed, and the rollback journal, unlike a write-ahead log, is gone after each change.
	address := url.URL{Scheme: "file", Path: absolute, RawQuery: "mode=rw&_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=secure_delete(1)"}
	g := &Gallery{path: path}
	if g.db, err = sql.Open("sqlite", address.String()); err != nil {
		return nil, err
	}
	g.db.SetMaxOpenConns(1)
	err = g.transact(context.Background(), newModel == "", func(tx *sql.Tx) error { return g.readHeader(tx, newModel) })
	if err != nil {
		return nil, errors.Join(err, g.db.Close())
	}
	return g, nil
}

func (g *Gallery) readHeader(tx *sql.Tx, newModel string) error {
	var id, version, tables int
	err := tx.QueryRow("SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version").Scan(&id, &version, &tables)
	switch {
	case err != nil:
		return err
	case tables == 0 && newModel != "":
		g.model = newModel
		_, err = tx.Exec(schema+"INSERT INTO gallery VALUES (?, 0)", newModel)
		return err
	case id != applicationID:
		return errors.New("it is not a gridface gallery")
	case version > FormatVersion:
		return fmt.Errorf("its format version %d is newer than this program's %d: upgrade gridface", version, FormatVersion)
	}
	return tx.QueryRow("SELECT model FROM gallery").Scan(&g.model)
}

// transact commits what work does, or nothing. Its errors name the file.
func (g *Gallery) transact(ctx context.Context, readOnly bool, work func(*sql.Tx) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", g.path, err)
		}
	}()
	tx, err := g.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: readOnly})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // after a commit there is nothing to undo, and otherwise err says more
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func (g *Gallery) change(ctx context.Context, work func(*sql.Tx) error) error {
	return g.transact(ctx, false, func(tx *sql.Tx) error {
		if _, err := tx.Exec("UPDATE gallery SET revision = revision + 1"); err != nil {
			return err
		}
		return work(tx)
	})
}

// Close ends the use of the file.
func (g *Gallery) Close() error { return g.db.Close() }

// Model is the identity of the model that the gallery was made for.
func (g *Gallery) Model() string { return g.model }

// CheckModel refuses the vectors of any model but the gallery's own.
func (g *Gallery) CheckModel(model string) error {
	if model != g.model {
		return fmt.Errorf("%s belongs to another model (%s, not %s), whose vectors cannot be compared with this one's: "+
			"use that model, or enrol everyone in a new gallery", g.path, g.model, model)
	}
	return nil
}

func cleanName(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

// Remove erases a person's name and vectors from the file, and returns how many vectors there were.
func (g *Gallery) Remove(ctx context.Context, name string) (removed int64, err error) {
	err = g.change(ctx, func(tx *sql.Tx) error {
		result, err := tx.Exec("DELETE FROM vectors WHERE name = ?", cleanName(name))
		if err != nil {
			return err
		}
		removed, err = result.RowsAffected()
		if err != nil {
			return err
		}
		if removed == 0 {
			return fmt.Errorf("nobody is enrolled as %q", name)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	// Rows that were once moved between pages leave copies that deleting does not reach, so the file is rebuilt.
	if _, err := g.db.ExecContext(context.WithoutCancel(ctx), "VACUUM"); err != nil {
		return removed, fmt.Errorf("%s: %q is removed, but traces may be left in the file: %w", g.path, name, err)
	}
	return removed, nil
}

// Person is someone enrolled.
type Person struct {
	Name    string `json:"name"`
	Vectors int    `json:"vectors"`
}

// List returns everyone, by name.
func (g *Gallery) List(ctx context.Context) (people []Person, err error) {
	people = []Person{}
	err = g.transact(ctx, true, func(tx *sql.Tx) error {
		var person Person
		return eachRow(tx, "SELECT name, count(*) FROM vectors GROUP BY name ORDER BY name", []any{&person.Name, &person.Vectors}, func() error {
			people = append(people, person)
			return nil
		})
	})
	return people, err
}

func eachRow(tx *sql.Tx, query string, columns []any, visit func() error, arguments ...any) error {
	rows, err := tx.Query(query, arguments...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // they were only read
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}
