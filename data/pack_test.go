package data_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/testkit"
)

const magic = "\x0a\x23\xd7\xce"

type packWriter struct{ records, index []byte }

// add writes a record as MXNet does: split wherever the magic number stands at a multiple of four.
func (w *packWriter) add(key int, image string, labels ...float32) {
	fields := []any{uint32(0), labels[0], [2]uint64{}}
	if len(labels) > 1 {
		fields = []any{uint32(len(labels)), float32(0), [2]uint64{}, labels}
	}
	var content []byte
	for _, field := range fields {
		content = testkit.Must(binary.Append(content, binary.LittleEndian, field))
	}
	parts := [][]byte{nil}
	for word := range slices.Chunk(append(content, image...), 4) {
		if string(word) == magic {
			parts = append(parts, nil)
		} else {
			parts[len(parts)-1] = append(parts[len(parts)-1], word...)
		}
	}
	w.index = fmt.Appendf(w.index, "%d\t%d\n", key, len(w.records))
	for i, part := range parts {
		kind := map[[2]bool]int{{true, false}: 1, {false, false}: 2, {false, true}: 3}[[2]bool{i == 0, i == len(parts)-1}]
		w.records = binary.LittleEndian.AppendUint32(append(w.records, magic...), uint32(kind<<29|len(part)))
		w.records = append(append(w.records, part...), make([]byte, -len(part)&3)...)
	}
}

func TestPacks(t *testing.T) {
	images := []string{"first", "four" + magic + "more" + magic + "!", "third"}
	for _, withHeader := range []bool{true, false} {
		var w packWriter
		first := 0
		if withHeader {
			first = 1
			w.add(4, "", 1, 3) // identity records
			w.add(5, "", 3, 4)
		}
		w.add(first+2, images[2], 9)
		w.add(first, images[0], 7, 0)
		w.add(first+1, images[1], 7)
		if withHeader {
			w.add(0, "", 4, 6)
		}
		root := t.TempDir()
		testkit.Write(t, filepath.Join(root, "train.idx"), string(w.index))
		path := testkit.Write(t, filepath.Join(root, "train.rec"), string(w.records))

		people := testkit.Must(data.FindPeople(root, "", nil))
		if !slices.Equal(people.Names(), []string{"7", "9"}) || len(people.Photos()) != 3 {
			t.Fatalf("got %v", people)
		}
		for i, photo := range people.Photos() {
			if got := testkit.Must(photo.Bytes()); !bytes.Equal(got, []byte(images[i])) {
				t.Errorf("image %d is %q", i, got)
			}
		}
		testkit.OK(t, os.Truncate(path, int64(len(w.records)/2)))
		_, err := data.FindPeople(path, "", nil)
		testkit.Fails(t, err, path, "truncated")
	}
}

func TestALargePacksLabelsAreReadOnceAndAgainWhenItChanges(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	const records = 100_000
	root := t.TempDir()
	path := filepath.Join(root, "train.rec")
	write := func(people int) {
		var w packWriter
		for key := range records {
			w.add(key, fmt.Sprintf("%08d", key), float32(key%people))
		}
		testkit.Write(t, filepath.Join(root, "train.idx"), string(w.index))
		testkit.Write(t, path, string(w.records))
	}
	check := func(count int) {
		t.Helper()
		people := testkit.Must(data.IndexPeople(root, "", nil))
		if len(people) != count || people.Count() != records {
			t.Fatalf("got %d people and %d photos", len(people), people.Count())
		}
		if got, want := string(testkit.Must(people[3].Photo(2).Bytes())), fmt.Sprintf("%08d", 3+2*count); got != want {
			t.Errorf("got record %s, not %s", got, want)
		}
	}
	write(7)
	check(7)

	// A damaged last record goes unnoticed, as no label is read.
	before := testkit.Must(os.Stat(path))
	content := testkit.Must(os.ReadFile(path))
	clear(content[len(content)-40:])
	testkit.Write(t, path, string(content))
	testkit.OK(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
	check(7)

	write(11)
	check(11)
	kept := testkit.Must(filepath.Glob(os.Getenv("XDG_CACHE_HOME") + "/gridface/packs/*[^k]"))
	testkit.OK(t, os.Truncate(kept[0], 1000))
	check(11)
}
