package gallery

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/gridface/gridface/internal/parallel"
)

// index is a gallery's content in memory.
type index struct {
	revision int64
	size     int
	names    []string
	vectors  []float32
	margins  []float64
}

// current reads the file again if anyone has changed it.
func (g *Gallery) current(ctx context.Context) (*index, error) {
	g.loading.Lock()
	defer g.loading.Unlock()
	err := g.transact(ctx, true, func(tx *sql.Tx) error {
		fresh := &index{}
		if err := tx.QueryRow("SELECT revision FROM gallery").Scan(&fresh.revision); err != nil {
			return err
		}
		if g.loaded != nil && g.loaded.revision == fresh.revision {
			return nil
		}
		var count int
		if err := tx.QueryRow("SELECT count(*) FROM vectors").Scan(&count); err != nil {
			return err
		}
		query, err := queryOfAll(tx)
		if err != nil {
			return err
		}
		var name string
		var margin float64
		var blob sql.RawBytes
		err = eachRow(tx, query, []any{&name, &blob, &margin}, func() error {
			if fresh.names == nil {
				fresh.size = len(blob) / 4
				fresh.vectors = make([]float32, 0, count*len(blob)/4)
			}
			if len(blob) != 4*fresh.size {
				return errors.New("the file is damaged: its vectors differ in size")
			}
			fresh.vectors = appendValues(fresh.vectors, blob)
			fresh.margins = append(fresh.margins, margin)
			fresh.names = append(fresh.names, name)
			return nil
		})
		if err != nil {
			return err
		}
		g.loaded = fresh
		return nil
	})
	return g.loaded, err
}

func queryOfAll(tx *sql.Tx) (string, error) {
	version, err := versionOf(tx)
	if version == 1 {
		return fmt.Sprintf("SELECT name, vector, %d FROM vectors", UnknownMargin), err
	}
	return "SELECT name, vector, margin FROM vectors", err
}

// Match is a person's best cosine with a vector.
type Match struct {
	Name   string  `json:"name"`
	Score  float32 `json:"score"`
	Margin float64 `json:"-"` // of that vector
}

// ranking holds the best people so far, best first.
type ranking []Match

func (r ranking) with(match Match, most int) ranking {
	if len(r) == most && match.Score <= r[most-1].Score {
		return r
	}
	if i := slices.IndexFunc(r, func(m Match) bool { return m.Name == match.Name }); i < 0 {
		r = append(r, match)
	} else if match.Score > r[i].Score {
		r[i] = match
	}
	slices.SortStableFunc(r, func(a, b Match) int { return cmp.Compare(b.Score, a.Score) })
	return r[:min(len(r), most)]
}

// Search compares a unit vector with all others. It returns the best people, best first, and how many vectors there are.
func (g *Gallery) Search(ctx context.Context, model string, vector []float32, most int) (matches []Match, searched int, err error) {
	if err := g.CheckModel(model); err != nil {
		return nil, 0, err
	}
	all, err := g.current(ctx)
	if err != nil {
		return nil, 0, err
	}
	if len(all.names) > 0 && len(vector) != all.size || most < 1 {
		return nil, 0, fmt.Errorf("%s holds vectors of %d values, so it cannot give %d matches for one of %d", g.path, all.size, most, len(vector))
	}
	const run = 1 << 14
	parts := make([]ranking, (len(all.names)+run-1)/run)
	err = parallel.For(len(parts), func(part int) error {
		names := all.names[part*run : min((part+1)*run, len(all.names))]
		scores := make([]float32, len(names))
		blas32.Implementation().Sgemv('N', len(names), all.size, 1, all.vectors[part*run*all.size:], all.size, vector, 1, 0, scores, 1)
		for i, score := range scores {
			parts[part] = parts[part].with(Match{names[i], score, all.margins[part*run+i]}, most)
		}
		return ctx.Err()
	})
	best := ranking{}
	for _, match := range slices.Concat(parts...) {
		best = best.with(match, most)
	}
	return best, len(all.names), err
}
