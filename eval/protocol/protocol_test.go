package protocol_test

import (
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/eval/protocol"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/internal/textfile"
	"github.com/gridface/gridface/model"
)

var size = config.Input{Width: 32, Height: 32}

// standIns makes each person's images identical, so that any model must score every protocol perfectly.
type standIns struct {
	*testing.T
	root  string
	first map[string]string
}

func newStandIns(t *testing.T) standIns { return standIns{t, t.TempDir(), map[string]string{}} }

func (s standIns) add(name, person string) {
	path := filepath.Join(s.root, name)
	if _, err := os.Stat(path); err == nil {
		return
	}
	if s.first[person] != "" {
		testkit.OK(s, os.MkdirAll(filepath.Dir(path), 0o777))
		testkit.OK(s, os.Link(s.first[person], path))
		return
	}
	pixels := make([]byte, size.Bytes())
	random := seeded.Random(0, person, 0)
	for i := range pixels {
		pixels[i] = byte(random.Uint32())
	}
	var content strings.Builder
	testkit.OK(s, png.Encode(&content, media.ToImage(pixels, size.Width, size.Height)))
	s.first[person] = testkit.Write(s.T, path, content.String())
}

func evaluate(t *testing.T, name string, source protocol.Source) *eval.Result {
	t.Helper()
	c := testkit.Must(config.Load(config.Sources{Set: []string{"rectifier.grid=0", "backbone.name=deepid", "input.width=32", "input.height=32"}}))
	m := testkit.Must(model.New(model.Card{Architecture: c.Architecture}, nil, model.Runtime{Device: tensortest.Device, Graphs: true}, 0))
	defer m.Close()
	test := eval.Test{Model: m, Loader: load.New(size, load.Alignment{AsTheyAre: true}, 0), FindMistakes: true}
	return testkit.Must(test.Run(t.Context(), testkit.Must(protocol.Read(t.Context(), name, source))))[0]
}

func wantCounts(t *testing.T, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got counts %v, want %v", got, want)
	}
}

func TestRealListsWithTheirImages(t *testing.T) {
	read := func(name, folder, pairs string) eval.Benchmark {
		return testkit.Must(protocol.Read(t.Context(), name, protocol.Source{Data: testkit.Data(t, folder), Pairs: pairs}))
	}
	lfw := read("lfw", "lfw", "")
	view1 := read("lfw", "lfw/images", testkit.Data(t, "lfw/pairsDevTest.txt")).Parts[0].Pairs
	wantCounts(t, []int{len(lfw.Parts[0].Pairs), len(lfw.Photos), int(lfw.Parts[0].Pairs[600].Fold), len(view1), int(view1[499].Fold), int(view1[500].Fold)}, 6000, 7701, 2, 1000, 10, 1)
	search := read("lfw-identification", "lfw", "")
	wantCounts(t, []int{len(search.Parts[0].Gallery), len(search.Parts[1].Gallery)}, 4249, 596)
	testkit.Contains(t, search.Note, "Approximate")
	cfp := read("cfp", "cfp", "")
	wantCounts(t, []int{len(cfp.Parts[0].Pairs), len(cfp.Parts[1].Pairs)}, 5600, 5600)
	for _, pair := range cfp.Parts[0].Pairs {
		a, b := cfp.Items[pair.A], cfp.Items[pair.B]
		if (a.Person == b.Person) != pair.Same || !strings.Contains(b.Name, "profile") {
			t.Fatalf("%s and %s are listed as %v", a.Name, b.Name, pair.Same)
		}
	}
	pointing := read("pointing04", "pointing04", "").Parts[0]
	wantCounts(t, []int{len(pointing.Gallery), len(pointing.Probes)}, 10, 930)
}

func TestRealYTFListWithStandIns(t *testing.T) {
	s := newStandIns(t)
	list := testkit.Data(t, "protocols/ytf/splits.txt")
	for _, row := range testkit.Must(textfile.All(list)) {
		for _, video := range row.Fields[2:4] {
			s.add(video+"/0.1.jpg", filepath.Dir(video))
		}
	}
	got := evaluate(t, "ytf", protocol.Source{Data: s.root, Pairs: list})
	wantCounts(t, []int{int(got.GenuinePairs), int(got.ImpostorPairs)}, 2500, 2500)
	testkit.Near(t, []float64{*got.Accuracy, got.AUC}, []float64{1, 1}, 1e-3)
}

func TestRealIJBAListsWithStandIns(t *testing.T) {
	s := newStandIns(t)
	lists := t.TempDir()
	// One image can show several subjects, which one stand-in cannot, so each subject gets its own copy of the name.
	for _, path := range testkit.Must(filepath.Glob(testkit.Data(t, "protocols/ijba/*/*/*.csv"))) {
		var text strings.Builder
		for line := range strings.Lines(testkit.Must(textfile.Read(path))) {
			fields := strings.Split(line, ",")
			if len(fields) > 2 && fields[2] != "FILE" {
				fields[2] = fields[1] + "/" + fields[2]
				s.add(fields[2], fields[1])
			}
			text.WriteString(strings.Join(fields, ","))
		}
		testkit.Write(t, filepath.Join(lists, strings.TrimPrefix(path, testkit.Data(t, "protocols/ijba"))), text.String())
	}
	got := evaluate(t, "ijba", protocol.Source{Data: s.root, Pairs: lists})
	wantCounts(t, []int{int(got.GenuinePairs), int(got.ImpostorPairs), got.Gallery, got.Mated, got.Strangers}, 1803, 11787-1803, 112, 1252, 1803-1252)
	testkit.Near(t, []float64{*got.TARAtFAR["1e-3"], got.Rank1, *got.TPIRAtFPIR["1e-2"]}, []float64{1, 1, 1}, 0)
}

func TestRealMultiPIENamesWithStandIns(t *testing.T) {
	s := newStandIns(t)
	for _, row := range testkit.Must(textfile.All(testkit.Data(t, "protocols/multipie/subject001_names.csv"))) {
		name := filepath.Base(row.Fields[0])[3:]
		s.add("201"+name, "201")
		if strings.Contains(name, "_240_") { // known mistakes: half of one subject's profiles show the other
			s.add("202"+name, "201")
		}
		s.add("202"+name, "202")
	}
	got := evaluate(t, "multipie", protocol.Source{Data: s.root})
	testkit.Near(t, []float64{got.Rank1ByYaw[0], got.Rank1ByYaw[75], got.Rank1ByYaw[90], float64(len(got.Rank1ByYaw))}, []float64{1, 1, 0.75, 7}, 0)
}

func TestIJBC(t *testing.T) {
	s := newStandIns(t)
	var faces, members string
	for i := range 6 {
		s.add(fmt.Sprintf("loose_crop/%d.jpg", i), fmt.Sprint(i/4))
		faces += fmt.Sprintf("%d.jpg 11 15 21 15 16 20 12 26 20 26 0.9\n", i)
		members += fmt.Sprintf("%d.jpg %d %d\n", i, 10+i/2, i)
	}
	for name, content := range map[string]string{"name_5pts_score": faces, "face_tid_mid": members, "template_pair_label": "10 11 1\n10 12 0\n11 12 0"} {
		testkit.Write(t, filepath.Join(s.root, "meta", "ijbb_"+name+".txt"), content)
	}
	got := evaluate(t, "ijbc", protocol.Source{Data: s.root})
	wantCounts(t, []int{got.Images, got.Items, int(got.GenuinePairs), int(got.AUC)}, 6, 3, 1, 1)
}

func TestPacksOfEveryPickleProtocol(t *testing.T) {
	root := t.TempDir()
	testkit.OK(t, synthetic.Write(root, 10, 2, 0))
	first := testkit.Must(os.ReadFile(filepath.Join(root, "synthetic-0-1/1.jpg")))
	for _, pack := range testkit.FromJSON[[]string](t, testkit.Peer(t, "readers.py", "packs", root)) {
		b := testkit.Must(protocol.Read(t.Context(), "bin", protocol.Source{Data: pack}))
		if pairs := b.Parts[0].Pairs; len(b.Photos) != 20 || len(pairs) != 20 || !pairs[0].Same || pairs[1].Same || !slices.Equal(b.Photos[0].Content, first) {
			t.Errorf("%s gives %d photos and pairs %v", pack, len(b.Photos), pairs)
		}
		content := testkit.Must(os.ReadFile(pack))
		_, err := protocol.Read(t.Context(), "bin", protocol.Source{Data: testkit.Write(t, pack, string(content[:len(content)/2]))})
		testkit.Fails(t, err, pack, "truncated")
	}
}

func TestTracksWithStrangers(t *testing.T) {
	s := newStandIns(t)
	for i := range 40 {
		s.add(fmt.Sprintf("p%d/track%d/%d.png", i%4, i%8, i), fmt.Sprint(i%4))
		s.add(fmt.Sprintf("Unknown/track%d/1.png", i), fmt.Sprint("stranger", i))
	}
	got := evaluate(t, "tracks", protocol.Source{Data: s.root})
	wantCounts(t, []int{got.Gallery, got.Mated, got.Strangers, int(*got.TPIRAtFPIR["1e-1"])}, 4, 4, 40, 1)
}

func TestBadListsNameTheLine(t *testing.T) {
	s := newStandIns(t)
	for _, name := range []string{"A/A_0001.jpg", "A/A_0002.jpg", "B/B_0001.jpg"} {
		s.add(name, name[:1])
	}
	for content, phrase := range map[string]string{
		"1\nA\t1\t3\nA\t1\tB\t1\n":    "pairs.txt:2: the image " + filepath.Join(s.root, "A/A_0003.jpg") + " is missing",
		"1\nA\t1\t2\n\nA\tx\tB\t1\n":  `pairs.txt:4: field 2 is "x"`,
		"1\nA\t1\t2\nA\t1\n":          "pairs.txt:3: there are 2 fields",
		"2\nA\t1\t2\nA\t1\tB\t1\n":    "promises 1 × 2 pairs of each kind, but 2 pairs follow",
		"A\t1\t2\nA\t1\tB\t1\n\n\n\n": "header",
	} {
		testkit.Write(t, filepath.Join(s.root, "pairs.txt"), content)
		_, err := protocol.Read(t.Context(), "lfw", protocol.Source{Data: s.root})
		testkit.Fails(t, err, phrase)
	}
	_, err := protocol.Read(t.Context(), "lfw", protocol.Source{Data: s.root, People: "list"})
	testkit.Fails(t, err, "no use for --people")
}
