package data_test

import (
	"bytes"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/testkit"
)

func tree(t *testing.T, names ...string) string {
	root := t.TempDir()
	for _, name := range names {
		testkit.Write(t, filepath.Join(root, name), "")
	}
	return root
}

func TestFoldersGiveSetsInNumericOrder(t *testing.T) {
	root := tree(t, "ann/b.JPG", "ann/clip/10.png", "ann/clip/2.png", "ann/._b.jpg", "ann/notes.txt", ".git/x.jpg", "empty/readme")
	people := testkit.Must(data.FindPeople(root, "", nil))
	loose, sets := people[0].Sets()
	if len(people) != 1 || len(loose) != 1 || len(sets) != 1 || sets[0].Photos[0].Name != "ann/clip/2.png" || len(sets[0].Photos) != 2 {
		t.Errorf("got %+v", people)
	}
	testkit.OK(t, os.Symlink("..", filepath.Join(root, "ann/clip/up")))
	_, err := data.FindPeople(root, "", nil)
	testkit.Fails(t, err, "links back")
	_, err = data.FindPeople(tree(t, "a.jpg"), "", nil)
	testkit.Fails(t, err, "a folder with their name")
}

func TestFoldersAccountForEveryEntry(t *testing.T) {
	passedOver := []string{
		"#recycle", "$RECYCLE.BIN", ".Trash-1000", "@Recently-Snapshot", "System Volume Information", "ann/@eaDir", "lost+found",
		"ann/Thumbs.db", "ann/code.ts", "ann/1.nef",
	}
	root := tree(t, "ann/1.jpg", "ann/broken.mp4", "ann/Thumbs.db")
	for _, folder := range passedOver[:7] {
		testkit.Write(t, filepath.Join(root, folder, "x/1.jpg"), "")
	}
	testkit.Write(t, filepath.Join(root, "ann/code.ts"), strings.Repeat("Go on; ", 200))
	testkit.Write(t, filepath.Join(root, "ann/1.nef"), "MM\x00*")
	var encoded bytes.Buffer
	testkit.OK(t, png.Encode(&encoded, synthetic.Face(0, 0, 0)))
	picture := encoded.String()
	testkit.Write(t, filepath.Join(root, "ann/no ending"), picture)
	testkit.Write(t, filepath.Join(root, "ann/photo.mov"), picture)
	testkit.Write(t, filepath.Join(root, "ann/raw"), "\x00\x00\x00\x01\x67")

	sets, passed, err := data.ListInputs([]string{root}, true, nil)
	testkit.OK(t, err)
	var taken, left []string
	for _, photo := range sets[0].Photos {
		taken = append(taken, map[bool]string{true: "video ", false: "image "}[photo.IsVideo()]+photo.Name)
	}
	for _, entry := range passed {
		left = append(left, testkit.Must(filepath.Rel(root, entry.Path)))
	}
	if !slices.Equal(taken, []string{"image ann/1.jpg", "video ann/broken.mp4", "image ann/no ending", "image ann/photo.mov", "video ann/raw"}) {
		t.Errorf("took %q", taken)
	}
	if !slices.Equal(slices.Sorted(slices.Values(left)), slices.Sorted(slices.Values(passedOver))) {
		t.Errorf("passed over %q", left)
	}
	if people := testkit.Must(data.FindPeople(root, "", nil)); len(people) != 1 || people.Count() != len(taken) {
		t.Errorf("the people are %q", people.Names())
	}
}

func TestOurOwnRecordsAreNotCounted(t *testing.T) {
	_, passed, err := data.ListInputs([]string{tree(t, data.CropsMarker, "landmarks.csv", "ann/1.jpg", "ann/notes.txt")}, true, nil)
	if err != nil || len(passed) != 1 || filepath.Base(passed[0].Path) != "notes.txt" {
		t.Errorf("got %v, %v", passed, err)
	}
}

func TestPeopleListsAsUsersWriteThem(t *testing.T) {
	root := tree(t, "Ann/1.jpg", "Ann Lee/1.jpg", "Bo/1.jpg", "Zoë/1.jpg")
	list := filepath.Join(root, "list.txt")
	for _, content := range []string{
		"Ann Lee\nZoë\n", "2\nAnn Lee\t5\nZoë\t1", "\ufeffname;photos\r\n\r\nann lee;5\r\nZoe\u0308;1\r\n", "# staff\n\"Ann Lee\" 5\nZoë 1\n",
		"Ann Lee 5\nZoë 1\n", "sep=;\nphotos;name\n5;Ann\u00a0Lee\n1;Zoë\n",
	} {
		if got := testkit.Must(data.FindPeople(root, testkit.Write(t, list, content), nil)).Names(); !slices.Equal(got, []string{"Ann Lee", "Zoë"}) {
			t.Errorf("%q gives %q", content, got)
		}
	}
	_, err := data.FindPeople(root, testkit.Write(t, list, "Bo\nCy\n"), nil)
	testkit.Fails(t, err, "list.txt:2", "Cy")
}

func TestLandmarkFilesAsUsersSaveThem(t *testing.T) {
	const header, row = "path,x1,y1,x2,y2,x3,y3,x4,y4,x5,y5\n", "ann/1.jpg,1.5,2,3,4,5,6,7,8,9,10\n"
	root := tree(t, "ann/1.jpg", "bo/ann/1.jpg")
	file := filepath.Join(root, "marks.csv")
	want := align.Landmarks{1.5 + 2i, 3 + 4i, 5 + 6i, 7 + 8i, 9 + 10i}
	for _, content := range []string{
		header + row, row, "My landmarks\n\n" + strings.ToUpper(header) + row + ",,,\n" + row,
		strings.NewReplacer(",", ";", "1.5", "1,5", "/", `\`, "\n", "\r\n").Replace(header + row),
		testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(header+row, ",", "\t"))),
		"n,x1,x2,x3,x4,x5,y1,y2,y3,y4,y5,Path\n0,1.5,3,5,7,9,2,4,6,8,10,\"" + filepath.Join(root, "ann/1.jpg") + "\"",
	} {
		people := testkit.Must(data.FindPeople(root, "", testkit.Must(data.ReadLandmarks(testkit.Write(t, file, content)))))
		if got := people[0].Photos[0].Landmarks; got == nil || *got != want || people[1].Photos[0].Landmarks != nil {
			t.Errorf("%q gives %v", content, got)
		}
	}
	for content, phrase := range map[string]string{
		header + strings.Replace(row, "4", "four", 1):    `marks.csv:2: field 5 is "four"`,
		header + row + "bo/1.jpg,1,2\n":                  "marks.csv:3: there are 3 fields",
		header + row + strings.Replace(row, "4", "0", 1): "already has other landmarks",
		header + row + "#REF!,1,2,3\n":                   "marks.csv:3",
		header:                                           "no rows",
	} {
		_, err := data.ReadLandmarks(testkit.Write(t, file, content))
		testkit.Fails(t, err, phrase)
	}
}
