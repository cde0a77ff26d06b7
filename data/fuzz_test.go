package data

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
)

func FuzzRecordIOPack(f *testing.F) {
	const magic = "\x0a\x23\xd7\xce"
	ids := strings.Repeat("\x00", 16)
	header := magic + "\x20\x00\x00\x00" + "\x02\x00\x00\x00\x00\x00\x00\x00" + ids + "\x00\x00\x40\x40\x00\x00\x80\x40" // labels 3 and 4
	whole := magic + "\x1c\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\xe0\x40" + ids + "face"                              // label 7
	split := magic + "\x18\x00\x00\x20" + "\x00\x00\x00\x00\x00\x00\x80\x3f" + ids + magic + "\x04\x00\x00\x60" + "more"
	f.Add(header+whole+split, "0\t0\n1\t40\n2\t76\n")
	f.Add(whole, "5 0\n")
	f.Add(whole[:20], "0 0\n1 -1\n")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, records, index string) {
		path := testkit.Write(t, filepath.Join(folder, "train.rec"), records)
		testkit.Write(t, filepath.Join(folder, "train.idx"), index)
		testkit.InProportion(t, len(records)+len(index), func() {
			people, err := packedPeople(path, "")
			if err != nil {
				testkit.Fails(t, err, folder)
				return
			}
			for _, person := range people {
				if image, _ := person.Photo(0).record.image(); len(image) > len(records) {
					t.Errorf("an image of %d bytes is in a pack of %d", len(image), len(records))
				}
			}
		})
	})
}

func FuzzPeopleList(f *testing.F) {
	folders := []string{"#1", "7", "Ann", "Ann Lee", "José", "Lee, Bo"}
	for _, seed := range []string{"2\nAnn Lee 5\n# note\n#1\n", "count,name\n3,JOS\xc9\n4,Lee,Bo\n", "\"Jos\\u00e9\"\n7\t2\n"} {
		f.Add(seed)
	}
	f.Add(strings.Repeat("a ", 4000)) // a name could end at any of its fields
	path := filepath.Join(f.TempDir(), "people.txt")
	f.Fuzz(func(t *testing.T, list string) {
		testkit.Write(t, path, list)
		testkit.InProportion(t, len(list), func() {
			listed, err := ListedPeople(path, "faces", folders)
			if err != nil {
				testkit.Fails(t, err, path)
			} else if len(listed) == 0 {
				t.Error("a list of nobody was accepted")
			}
		})
	})
}

func FuzzLandmarks(f *testing.F) {
	for _, seed := range []string{
		"a/1.jpg 38 52 74 52 56 72 42 92 71 92\n",
		"title\na\\1.jpg;38;74;56;42;71;52;52;72;92;92,5\n",
		"x1,y1,x2,y2,x3,y3,x4,y4,x5,y5,path\n1,2,3,4,5,6,7,8,9,10,file:./a%0A.jpg\n",
	} {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), "landmarks.csv")
	f.Fuzz(func(t *testing.T, content string) {
		testkit.Write(t, path, content)
		testkit.InProportion(t, len(content), func() {
			table, err := ReadLandmarks(path)
			if err != nil {
				testkit.Fails(t, err, path)
			} else if len(table.byPath) == 0 {
				t.Error("a table without rows was accepted")
			}
		})
	})
}
