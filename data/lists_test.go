package data_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/internal/testkit"
)

// oddNames are different names that a file or a folder can have, made of what troubles readers of tables.
func oddNames(t *rapid.T) []string {
	pieces := rapid.SampledFrom([]string{
		"a", "A", "1", "name", "x1", "file:", "%41", "#", `"`, "'", ",", ";", "|", `\`, " ", "\t", "\n", "\r", "\u00a0",
		"é", "e\u0301", "\xe9", "\xe8", "\xff\xfe", "\ufeff",
	})
	name := rapid.Map(rapid.SliceOfN(pieces, 1, 4), func(parts []string) string { return strings.Join(parts, "") })
	return rapid.SliceOfNDistinct(name, 1, 12, rapid.ID).Draw(t, "names")
}

func TestPeopleListsRoundTrip(t *testing.T) {
	list := filepath.Join(t.TempDir(), "people.txt")
	testkit.Property(t, func(t *rapid.T) {
		folders := oddNames(t)
		want := folders[:rapid.IntRange(1, len(folders)).Draw(t, "listed")]
		testkit.OK(t, data.WritePeople(list, want))
		got, err := data.ListedPeople(list, "root", folders)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestOddNamesAsUsersListThem(t *testing.T) {
	folders := []string{"#hash", `a,b "q"`, "two\nlines", "José", "Zo\xeb", "Bo"}
	for content, want := range map[string][]string{
		"#hash\n#Bo\n# staff\n":                          {"#hash"},
		"#hash,5\n\"a,b \"\"q\"\"\",2\n\"two\nlines\",1": folders[:3],
		"a,b \"q\"\nBo\n":                                {`a,b "q"`, "Bo"},
		"Jos\xe9\nZoë\n":                                 folders[3:5],
	} {
		got, err := data.ListedPeople(testkit.Write(t, filepath.Join(t.TempDir(), "list"), content), "root", folders)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, %v", content, got, err)
		}
	}
}

func TestLandmarksRoundTrip(t *testing.T) {
	file := filepath.Join(t.TempDir(), "landmarks.csv")
	testkit.Property(t, func(t *rapid.T) {
		var written, read []data.Photo
		for i, name := range oddNames(t) {
			name = filepath.Join(name, name)
			landmarks := align.Landmarks{complex(float64(i), rapid.Float64Range(-1e4, 1e4).Draw(t, "y"))}
			written = append(written, data.Photo{Name: name, Landmarks: &landmarks})
			read = append(read, data.Photo{Path: "/root/" + name, Name: name})
		}
		testkit.OK(t, data.WriteLandmarks(file, written))
		table, err := data.ReadLandmarks(file)
		testkit.OK(t, err)
		table.Attach(read)
		for i, photo := range read {
			if photo.Landmarks == nil || *photo.Landmarks != *written[i].Landmarks {
				t.Fatalf("%q has %v", photo.Name, photo.Landmarks)
			}
		}
	})
}

// readsRightly saves the photos' landmarks without a header in both orders, and wants them back.
func readsRightly(t *testing.T, photos []data.Photo) {
	t.Helper()
	var inPairs, allXFirst strings.Builder
	for _, photo := range photos {
		var pairs, xs, ys string
		for _, z := range photo.Landmarks {
			pairs += fmt.Sprintf(",%v,%v", real(z), imag(z))
			xs += fmt.Sprintf(",%v", real(z))
			ys += fmt.Sprintf(",%v", imag(z))
		}
		fmt.Fprintln(&inPairs, photo.Name+pairs)
		fmt.Fprintln(&allXFirst, photo.Name+xs+ys)
	}
	for _, content := range []string{inPairs.String(), allXFirst.String()} {
		read := []data.Photo{{Path: photos[0].Name, Name: photos[0].Name}}
		testkit.Must(data.ReadLandmarks(testkit.Write(t, filepath.Join(t.TempDir(), "marks.csv"), content))).Attach(read)
		if *read[0].Landmarks != *photos[0].Landmarks {
			t.Fatalf("%.200q gives %v", content, *read[0].Landmarks)
		}
	}
}

func TestTheOrderOfUnnamedColumnsIsToldByShape(t *testing.T) {
	for _, shift := range []complex128{0, 70 + 70i, 900 + 20i, 10 + 700i} {
		landmarks := align.Template(config.Input{Width: 112, Height: 112})
		for i := range landmarks {
			landmarks[i] += shift
		}
		readsRightly(t, []data.Photo{{Name: "a.jpg", Landmarks: &landmarks}})
	}
}

func TestTheOrderOfRealColumnsIsToldFromThreeRows(t *testing.T) {
	table := testkit.Must(data.ReadLandmarks(testkit.Data(t, "lfw/landmarks.csv")))
	photos := testkit.Must(data.FindPeople(testkit.Data(t, "lfw/images"), "", table)).Photos()
	photos = slices.DeleteFunc(photos, func(p data.Photo) bool { return p.Landmarks == nil })
	for three := range slices.Chunk(photos[:600], 3) {
		readsRightly(t, three)
	}
}
