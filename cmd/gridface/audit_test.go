package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/internal/testkit"
)

// inMessyAlbum adds people to the album, and one fault of each kind.
func inMessyAlbum(t *testing.T) (flags string) {
	lfw := testkit.Data(t, "lfw/images")
	flags = inAlbum(t)
	photoOf := func(person string, n int) string { return fmt.Sprintf("%s/%s/%[2]s_%04d.jpg", lfw, person, n) }
	for _, person := range []string{"Amelie_Mauresmo", "Angelina_Jolie", "Bill_Gates", "Jackie_Chan", "Naomi_Watts", "Tiger_Woods", "Kofi_Annan", "Serena_Williams"} {
		for n := 1; n <= 4; n++ {
			testkit.Write(t, fmt.Sprintf("album/%s/%d.jpg", person, n), read(photoOf(person, n)))
			testkit.Write(t, fmt.Sprintf("album/=again/%d.jpg", n), read(photoOf("Alvaro_Uribe", n+10)))
		}
	}
	testkit.OK(t, os.Rename("album/cy/2.jpg", "album/Jackie_Chan/odd.jpg"))
	testkit.OK(t, imaging.Save(imaging.Resize(testkit.Must(imaging.Open("album/ann/3.jpg")), 400, 0, imaging.Linear), "album/ann/copy.jpg"))
	return flags
}

func TestAuditFindsOneFaultOfEachKind(t *testing.T) {
	flags := inMessyAlbum(t)
	succeeds(t, "audit m --data album --out audit"+flags, "wrong-label: 1")
	var got []string
	for _, row := range testkit.Must(csv.NewReader(strings.NewReader(read("audit/findings.csv"))).ReadAll()) {
		got = append(got, strings.Join(row[:3], " "))
	}
	want := []string{
		"kind path other", "wrong-label album/Jackie_Chan/odd.jpg cy", "same-person '=again di",
		"duplicate album/ann/copy.jpg album/ann/3.jpg", "poor album/ann/wall.png no face was found",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	testkit.Contains(t, read("audit/report.html"), "Wrong labels (1)", "album/ann/wall.png")
	fails(t, "audit m --data album --out audit"+flags, "--force")
}

func TestAWholeTreeIsEnrolledButForWhoeverIsMixed(t *testing.T) {
	flags := inMessyAlbum(t)
	testkit.OK(t, os.RemoveAll("album/=again"))
	testkit.OK(t, os.Rename("album/Jackie_Chan/odd.jpg", "odd.jpg"))
	succeeds(t, "calibrate m --data album --far 0.01"+flags)
	testkit.Write(t, "album/Kofi_Annan/odd.jpg", read("album/Naomi_Watts/2.jpg"))
	fails(t, "gallery add g.db --model m --data album"+flags, "Kofi_Annan is not enrolled", "odd.jpg", "wall.png", "1 of the 12 people")
	succeeds(t, "identify m odd.jpg --gallery g.db"+flags, "known", "cy")
	testkit.OK(t, os.Remove("album/Kofi_Annan/odd.jpg"))
	succeeds(t, "gallery add g.db --model m --data album"+flags, "4 new vectors of 12 people")
}

func TestAListGivesWhatItsFolderGives(t *testing.T) {
	inWorkshop(t)
	succeeds(t, "train --data faces --out run"+tiny)
	list, groups := "\ufeffOur staff\r\n\r\nLabel;Note;PATH\r\n", "name,team\n"
	for i, person := range testkit.Must(os.ReadDir("others")) {
		for n := 4; n >= 1 && person.IsDir(); n-- {
			list += fmt.Sprintf("%s;;others\\%[1]s\\%d.jpg\r\n", person.Name(), n)
		}
		groups += fmt.Sprintf("%s,%s\n", strings.ToUpper(person.Name()), []string{"Red", "blue"}[i%2])
	}
	testkit.Write(t, "list.csv", list)
	if got, want := succeeds(t, "eval run --json --data list.csv"), succeeds(t, "eval run --json --data others"); got != want {
		t.Errorf("the list gives %s, and the folder %s", got, want)
	}
	testkit.Write(t, "bad.csv", list+"Bo;;others/none.jpg")
	fails(t, "eval run --data bad.csv", "bad.csv", "52", "no file others/none.jpg")

	testkit.Write(t, "bad.csv", "others/synthetic-1-1/1.jpg,Ann\nothers/none,Bo\n")
	fails(t, "eval run --data bad.csv", "bad.csv", "no file others/none")

	testkit.Write(t, "bad.csv", strings.Replace(list, "synthetic", "SYNTHETIC", 1))
	fails(t, "eval run --data bad.csv", "more than case")

	succeeds(t, "train --data list.csv --out second"+tiny)
	succeeds(t, "eval run second run --data others", "second against run", "TAR at FAR 1e-2  +0.00 (+0.00 to +0.00)")
	testkit.Write(t, "groups.csv", groups)
	succeeds(t, "calibrate run --data others --far 0.05")
	succeeds(t, "eval run --data others --groups groups.csv", "team: blue", "team: red")
}
