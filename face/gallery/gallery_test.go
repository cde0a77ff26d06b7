package gallery

import (
	"bytes"
	"database/sql"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gridface/gridface/internal/testkit"
)

func create(t *testing.T, path string) *Gallery {
	g := testkit.Must(OpenOrCreate(path, "m"))
	t.Cleanup(func() { testkit.OK(t, g.Close()) })
	return g
}

func vector(seed int) []float32 {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	values := make([]float32, 128)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

// enrol adds vectors without margins, and whoever they show.
func enrol(t *testing.T, g *Gallery, model, name string, vectors ...[]float32) error {
	entries := make([]Entry, len(vectors))
	for i, vector := range vectors {
		entries[i] = Entry{Vector: vector, Margin: UnknownMargin}
	}
	_, err := g.Enrol(t.Context(), model, name, entries, func([]Entry) error { return nil })
	return err
}

func TestSearchGivesEachPersonsBestAndSeesOthersChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a ?#%20 b")
	g := create(t, path)
	other := create(t, path)
	const sly = `Bo'); DROP TABLE vectors; --`
	testkit.OK(t, enrol(t, g, "m", "Ann", []float32{0, 1}, []float32{0.6, 0.8}, []float32{0, 1}))
	search := func(want ...Match) {
		t.Helper()
		if got, _, err := g.Search(t.Context(), "m", []float32{1, 0}, 2); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v and %v, want %v", got, err, want)
		}
	}
	search(Match{"Ann", 0.6, UnknownMargin})
	testkit.OK(t, enrol(t, other, "m", sly, []float32{1, 0}))
	search(Match{sly, 1, UnknownMargin}, Match{"Ann", 0.6, UnknownMargin})
	if got := testkit.Must(g.List(t.Context())); !slices.Equal(got, []Person{{"Ann", 2}, {sly, 1}}) {
		t.Errorf("got %v", got)
	}
	testkit.Fails(t, enrol(t, g, "n", "Cy", []float32{1, 0}), "another model")
	testkit.Fails(t, enrol(t, g, "m", "Unknown", []float32{1, 0}), "cannot be a name")
}

func TestRemovalErases(t *testing.T) {
	folder := t.TempDir()
	g := create(t, filepath.Join(folder, "g"))
	for i := range 60 {
		testkit.OK(t, enrol(t, g, "m", []string{"Kept", "Forgotten"}[i%2], vector(i)))
	}
	holds := func(text []byte) bool { return bytes.Contains(testkit.Must(os.ReadFile(g.path)), text) }
	piece := testkit.Must(binary.Append(nil, binary.LittleEndian, vector(31)[:4]))
	if !holds(piece) || testkit.Must(g.Remove(t.Context(), "Forgotten")) != 30 || holds(piece) || holds([]byte("Forgotten")) {
		t.Error("the vectors or the name are still in the file")
	}
	if files := testkit.Must(os.ReadDir(folder)); len(files) != 1 || testkit.Must(files[0].Info()).Mode().Perm() != 0o600 {
		t.Errorf("the folder holds %v", files)
	}
	_, err := g.Remove(t.Context(), "Forgotten")
	testkit.Fails(t, err, "nobody")
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	text := testkit.Write(t, filepath.Join(t.TempDir(), "notes"), "These are somebody's notes, and no database.")
	_, err := OpenOrCreate(text, "m")
	testkit.Fails(t, err, text, "not a database")
	for pragma, phrase := range map[string]string{"application_id = 5": "not a gridface gallery", "user_version = 3": "newer"} {
		g := create(t, filepath.Join(t.TempDir(), "g"))
		testkit.Must(g.db.Exec("PRAGMA " + pragma))
		_, err = OpenOrCreate(g.path, "m")
		testkit.Fails(t, err, phrase)
	}
}

func TestWritersThatAreKilledLeaveWholeChanges(t *testing.T) {
	const variable = "ENROL_FOREVER_IN"
	if path := os.Getenv(variable); path != "" {
		for g, i := create(t, path), 0; ; i++ {
			testkit.OK(t, enrol(t, g, "m", fmt.Sprint(os.Getpid(), "-", i), vector(1), vector(2), vector(3)))
			fmt.Print(".")
		}
	}
	path := filepath.Join(t.TempDir(), "g")
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
			writer.Env = append(os.Environ(), variable+"="+path)
			output := testkit.Must(writer.StdoutPipe())
			first := []byte{0}
			testkit.Must(0, writer.Start())
			testkit.Must(output.Read(first))
			time.Sleep(time.Duration(20+7*i) * time.Millisecond)
			testkit.Must(0, writer.Process.Kill())
			if err := writer.Wait(); err == nil || first[0] != '.' {
				t.Errorf("writer %d failed by itself", i)
			}
		})
	}
	writers.Wait()
	people := testkit.Must(create(t, path).List(t.Context()))
	if len(people) < 4 || slices.ContainsFunc(people, func(p Person) bool { return p.Vectors != 3 }) {
		t.Errorf("got %v", people)
	}
}

func BenchmarkSearchOfAMillion(b *testing.B) {
	g := testkit.Must(OpenOrCreate(filepath.Join(b.TempDir(), "g"), "m"))
	testkit.OK(b, g.change(b.Context(), func(tx *sql.Tx) error {
		insert := testkit.Must(tx.Prepare("INSERT INTO vectors VALUES (?, ?, 0)"))
		for i := range 1_000_000 {
			testkit.Must(insert.Exec(fmt.Sprintf("%07d", i), testkit.Must(binary.Append(nil, binary.LittleEndian, vector(i)))))
		}
		return nil
	}))
	began := time.Now()
	testkit.Must(g.current(b.Context()))
	loading := time.Since(began)
	for b.Loop() {
		if matches, _, err := g.Search(b.Context(), "m", vector(777), 3); err != nil || matches[0].Name != "0000777" {
			b.Fatal(matches, err)
		}
	}
	b.ReportMetric(loading.Seconds(), "s/load")
	testkit.OK(b, g.Close())
}
