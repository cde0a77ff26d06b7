package train

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/train/rundir"
)

const quick = "backbone.name=deepid rectifier.grid=0 train.steps=2 "

func TestNothingIsHeldOutOfKnownPeople(t *testing.T) {
	c := testkit.Must(config.Defaults()).Validation
	testkit.Property(t, func(t *rapid.T) {
		people := make(data.People, rapid.IntRange(2, 200).Draw(t, "people"))
		for i := range people {
			people[i] = data.Person{Name: strconv.Itoa(i), Photos: make([]data.Photo, 4)}
		}
		known := people.Names()[:rapid.IntRange(0, len(people)).Draw(t, "known")]
		split := testkit.Must(sample.HoldOut(people, c, rapid.Bool().Draw(t, "open set"), model.NameSet{}.With(known).Lookup()))
		for _, name := range split.Validation.Names() {
			if slices.Contains(known, name) || !split.SamePeople && slices.Contains(split.Train.Names(), name) {
				t.Fatalf("%s is trained on", name)
			}
		}
		if unseen := len(people) - len(known); (unseen >= 2) != (len(split.Validation) >= 2) {
			t.Fatalf("%d of %d new people are validated on", len(split.Validation), unseen)
		}
	})
}

func TestFineTuningValidatesOnlyOnNewPeople(t *testing.T) {
	root := faces(t, 30, 4)
	const half = quick + "validation.share=0.5"
	knowsAll := testkit.Must(model.Read(mustRun(t, newJob(t, root, "", quick+"validation.share=0", nil)).Model))
	result := mustRun(t, newJob(t, root, "", half, knowsAll))
	if before, after := result.Scores(); before != nil || after != nil || result.Threshold != nil {
		t.Errorf("known people gave %+v", result)
	}

	first := newJob(t, root, "", half, nil)
	second := newJob(t, root, "", half, testkit.Must(model.Read(mustRun(t, first).Model)))
	heldOut := func(job Job) string {
		return string(testkit.Must(os.ReadFile(filepath.Join(job.Folder, rundir.ValidationName))))
	}
	if result = mustRun(t, second); result.Validation == nil || result.Threshold == nil || heldOut(second) != heldOut(first) {
		t.Errorf("those whom the first run held out gave %+v", result)
	}
}

func TestHeldOutPhotosAreNoValidation(t *testing.T) {
	job := newJob(t, faces(t, 5, 4), "", quick, nil)
	result := mustRun(t, job)
	lines, err := rundir.At(job.Folder).Metrics()
	if testkit.OK(t, err); result.Validation != nil || result.Threshold != nil || result.Photos == nil || lines[0].Validation != nil || lines[0].HeldOutPhotos == nil {
		t.Errorf("got %+v and %+v", result, lines)
	}
}

func TestIdenticalPhotosAreRefused(t *testing.T) {
	root := faces(t, 14, 4)
	for _, photo := range testkit.Must(data.FindPeople(root, "", nil)).Photos() {
		testkit.Write(t, photo.Path, string(testkit.Must(os.ReadFile(filepath.Join(root, "synthetic-0-1", filepath.Base(photo.Path))))))
	}
	_, err := newJob(t, root, "", quick, nil).Run(t.Context())
	testkit.Fails(t, err, "56 of the 56 photos", "identical")
}

func TestRunsWithAnyNamesContinueAndListThem(t *testing.T) {
	root := faces(t, 12, 2)
	names := []string{"M\xfcller", "M\xf6ller", `a,b "q"`, "#hash", "two\nlines", " padded ", "7", "name", "semi;colon", "tab\t", `back\slash`, "=1+1"}
	for i, name := range names {
		testkit.OK(t, os.Rename(filepath.Join(root, fmt.Sprint("synthetic-0-", i+1)), filepath.Join(root, name)))
		testkit.OK(t, os.Rename(filepath.Join(root, name, "1.jpg"), filepath.Join(root, name, name+".jpg")))
	}
	job := newJob(t, root, "", quick+"validation.share=0.5", nil)
	mustRun(t, job)
	if !mustRun(t, job).AlreadyFinished {
		t.Error("the run did not know its own data")
	}
	listed := testkit.Must(data.FindPeople(root, filepath.Join(job.Folder, rundir.ValidationName), nil)).Names()
	// Six are held out, but the two names in Latin-1 have one hash, so one of them counts as trained on.
	if seen := testkit.Must(model.Read(job.Folder)).TrainedOn.Count(listed); len(listed) != 5 || seen > 0 {
		t.Errorf("%s lists %q, of whom %d were trained on", rundir.ValidationName, listed, seen)
	}
}

// pack writes people as an insightface pack, with the image of every seventh record broken.
func pack(t *testing.T, people data.People) string {
	var records, index []byte
	key := 0
	for label, person := range people {
		for _, photo := range person.Photos {
			image := testkit.Must(os.ReadFile(photo.Path))
			if key%7 == 3 {
				image = []byte("broken")
			}
			index = fmt.Appendf(index, "%d\t%d\n", key, len(records))
			for _, field := range []any{uint32(0xced7230a), uint32(24 + len(image)), uint32(0), float32(label), [2]uint64{}, image, make([]byte, -len(image)&3)} {
				records = testkit.Must(binary.Append(records, binary.LittleEndian, field))
			}
			key++
		}
	}
	folder := t.TempDir()
	testkit.Write(t, filepath.Join(folder, "train.idx"), string(index))
	return testkit.Write(t, filepath.Join(folder, "train.rec"), string(records))
}

func TestPacksWithBrokenRecordsTrainAndValidate(t *testing.T) {
	path := pack(t, testkit.Must(data.FindPeople(faces(t, 16, 3), "", nil)))
	for recipe, set := range map[string]string{"gridface-paper": "rectifier.network=light backbone.name=small stages.prior.batch=8", "video": "rectifier.grid=0"} {
		job := newJob(t, path, recipe, set+" train.steps=2 validation.share=0.4", nil)
		if result := mustRun(t, job); result.Validation == nil || result.Skipped == 0 {
			t.Errorf("%s gave %+v", recipe, result)
		}
		// The report evaluates the model on the pack.
		testkit.Contains(t, string(testkit.Must(os.ReadFile(filepath.Join(job.Folder, "report.html")))), "ROC")
	}
}
