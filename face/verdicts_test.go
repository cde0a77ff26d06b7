package face_test

import (
	"encoding/json"
	"errors"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/face"
	"github.com/gridface/gridface/face/gallery"
	"github.com/gridface/gridface/internal/damage"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/internal/testkit"
)

func spoilt(photo image.Image, name string) image.Image {
	kinds := slices.Concat(damage.Common, damage.Further)
	kind := kinds[slices.IndexFunc(kinds, func(k damage.Kind) bool { return k.Name == name })]
	return kind.Apply(photo, seeded.Random(0, name, 0))
}

func newGallery(t *testing.T, r *face.Recognizer) *gallery.Gallery {
	g := testkit.Must(r.OpenGallery(filepath.Join(t.TempDir(), "g")))
	t.Cleanup(func() { testkit.OK(t, g.Close()) })
	return g
}

func folderOfBo(t *testing.T, numbers ...int) string {
	var photos []data.Photo
	for _, number := range numbers {
		photos = append(photos, data.Photo{Path: lfwPath(t, bo, number)})
	}
	return folderOf(t, photos)
}

func TestSizeMakesNoCrop(t *testing.T) {
	r := public(t)
	ctx := t.Context()
	whole := testkit.Must(r.Embed(ctx, lfw(t, bo, 1)))
	for _, side := range []int{112, 128, 224} {
		subject := testkit.Must(r.Embed(ctx, imaging.Resize(lfw(t, bo, 1), side, side, imaging.Linear)))
		if score := r.Compare(subject, whole).Score; score < 0.8 || subject.Box == nil {
			t.Errorf("at %d pixels it scores %v, with the box %v", side, score, subject.Box)
		}
	}
	for _, wall := range []string{"wall-a-112.jpg", "wall-b-224.jpg"} {
		if _, err := r.EmbedFile(ctx, testkit.Data(t, "faults/crop-sized/"+wall)); !errors.Is(err, face.ErrNoFace) {
			t.Errorf("%s: %v", wall, err)
		}
	}
}

func TestTurnedPhotosAndCloseUpsKeepTheirPerson(t *testing.T) {
	r := public(t)
	ctx := t.Context()
	photo := imaging.Crop(lfw(t, bo, 1), image.Rect(0, 0, 250, 220))
	upright := testkit.Must(r.Embed(ctx, photo))
	for _, turned := range []image.Image{imaging.Rotate90(photo), imaging.Rotate180(photo), imaging.Rotate270(photo)} {
		if score := r.Compare(testkit.Must(r.Embed(ctx, turned)), upright).Score; score < 0.999 {
			t.Errorf("turned, it scores %v", score)
		}
	}
	// The box is in the photo as it was given.
	if box := testkit.Must(r.Embed(ctx, imaging.Rotate90(photo))).Box; box.Width != upright.Box.Height || box.X != upright.Box.Y {
		t.Errorf("the box %v became %v", upright.Box, box)
	}
	// At 45° a level of rounding moves the landmarks, and the score from 0.67 to 0.82.
	if score := r.Compare(testkit.Must(r.Embed(ctx, spoilt(photo, "tilted"))), upright).Score; score < 0.6 {
		t.Errorf("tilted, it scores %v", score)
	}
	closeUp := spoilt(lfw(t, bo, 1), "close-up")
	same := testkit.Must(r.Verify(ctx, closeUp, photo))
	other := testkit.Must(r.Verify(ctx, closeUp, spoilt(lfw(t, cy, 2), "close-up")))
	if same.Outcome != face.Same || other.Outcome != face.Different {
		t.Errorf("got %v and %v", same, other)
	}
}

func TestAPoorFaceGetsItsCauseAndNoVerdict(t *testing.T) {
	r := public(t)
	ctx := t.Context()
	g := newGallery(t, r)
	clean := lfw(t, bo, 1)
	for cause, poor := range map[string]image.Image{
		"blurred":   spoilt(clean, "blur 6"),
		"motion":    spoilt(clean, "shaken"),
		"too dark":  spoilt(clean, "dark"),
		"too small": testkit.Must(data.Photo{Path: testkit.Data(t, "faults/tiny-blurred/side32/0.jpg")}.Decode()),
	} {
		verdict, err := r.Verify(ctx, clean, poor)
		if !errors.Is(err, face.ErrPoorFace) || verdict.Outcome != face.NoVerdict || !strings.Contains(verdict.Cause, cause) {
			t.Fatalf("%s: got %v and %v", cause, verdict, err)
		}
		identity := testkit.Must(r.Identify(ctx, g, poor, face.Query{}))[0]
		if identity.Outcome != face.NoVerdict || !strings.Contains(identity.Cause, cause) || identity.Box == nil {
			t.Errorf("%s: got %+v", cause, identity)
		}
		testkit.Fails(t, r.Enrol(ctx, g, "Bo", identity.Subject), cause)
	}

	folder := folderOfBo(t, 1, 2)
	good := testkit.Must(r.EmbedFile(ctx, folder))
	testkit.OK(t, imaging.Save(spoilt(clean, "blur 6"), filepath.Join(folder, "blurred.png")))
	withPoor := testkit.Must(r.EmbedFile(ctx, folder))
	if withPoor.Frames != 2 || r.Compare(good, withPoor).Score < 0.999 {
		t.Errorf("the set has %d frames", withPoor.Frames)
	}
	testkit.Fails(t, errors.Join(withPoor.Skipped...), "blurred.png", "too poor")
}

func TestSpoiltStrangersDoNotPass(t *testing.T) {
	r := public(t)
	people := testkit.Must(data.FindPeople(testkit.Data(t, "lfw/images"), testkit.Data(t, "lfw/peopleDevTest.txt"), nil))[:14]
	for _, kind := range []string{"blur 4", "JPEG 3", "pixelated", "noise 45"} {
		subjects := make([]face.Subject, len(people))
		testkit.OK(t, parallel.For(len(people), func(i int) error {
			subjects[i], _ = r.Embed(t.Context(), spoilt(testkit.Must(people[i].Photos[0].Decode()), kind)) // many are refused
			return nil
		}))
		for i, first := range subjects {
			for j, second := range subjects[:i] {
				if verdict := r.Compare(first, second); verdict.Outcome == face.Same {
					t.Errorf("%s: %s and %s: %v", kind, people[i].Name, people[j].Name, verdict)
				}
			}
		}
	}
}

func TestTheThresholdFollowsWhatIsCompared(t *testing.T) {
	r := public(t)
	ctx := t.Context()
	photo := testkit.Must(r.Embed(ctx, lfw(t, bo, 1)))
	few := testkit.Must(r.EmbedFile(ctx, folderOfBo(t, 2, 3)))
	many := testkit.Must(r.EmbedFile(ctx, folderOfBo(t, 2, 3, 4, 5, 6, 7, 8, 9)))
	thresholds := []float64{r.Compare(photo, photo).Threshold, r.Compare(photo, few).Threshold, r.Compare(photo, many).Threshold, r.Compare(many, many).Threshold}
	if len(slices.Compact(slices.Clone(thresholds))) != 4 || !slices.IsSorted(thresholds) || r.Compare(photo, many).Outcome != face.Same {
		t.Errorf("the thresholds are %v", thresholds)
	}
	g := newGallery(t, r)
	testkit.OK(t, r.Enrol(ctx, g, "Bo", many))
	identity := testkit.Must(r.Search(ctx, g, photo, face.Query{}))
	if identity.Name != "Bo" || identity.Threshold != thresholds[2] {
		t.Errorf("got %+v, want the threshold %v", identity, thresholds[2])
	}
}

func TestMixedPeopleAreRefused(t *testing.T) {
	r := public(t)
	ctx := t.Context()
	folder := folderOfBo(t, 1, 2, 3)
	testkit.OK(t, os.Symlink(lfwPath(t, cy, 2), filepath.Join(folder, "odd.jpg")))
	_, err := r.EmbedFile(ctx, folder)
	testkit.Fails(t, err, "the face in "+filepath.Join(folder, "odd.jpg")+" is not")
	if !errors.Is(err, face.ErrMixed) {
		t.Error(err)
	}

	g := newGallery(t, r)
	first := testkit.Must(r.EmbedFile(ctx, lfwPath(t, bo, 1)))
	second := testkit.Must(r.EmbedFile(ctx, lfwPath(t, bo, 2)))
	stranger := testkit.Must(r.EmbedFile(ctx, lfwPath(t, cy, 2)))
	testkit.Fails(t, r.Enrol(ctx, g, "Bo", first, stranger, second), "the face in "+stranger.Source+" is not")
	if added := testkit.Must(r.EnrolNew(ctx, g, "Bo", first, second, first)); added != 2 {
		t.Errorf("%d vectors are new", added)
	}
	testkit.Fails(t, r.Enrol(ctx, g, "Bo", stranger), stranger.Source, `enrolled as "Bo"`)
}

func TestASubjectWithoutItsVectorGetsNoVerdict(t *testing.T) {
	r := testkit.Must(face.Open(modelPath, face.Options{Aligned: true}))
	defer r.Close()
	subject := testkit.Must(r.Embed(t.Context(), synthetic.Face(1, 0, 0)))
	revived := testkit.FromJSON[face.Subject](t, string(testkit.Must(json.Marshal(subject))))
	for cause, broken := range map[string]face.Subject{
		"JSON":        revived,
		"3 values":    {Embedding: []float32{1, 0, 0}},
		"unit length": {Embedding: make([]float32, len(subject.Embedding))},
	} {
		verdict := r.Compare(subject, broken)
		if verdict.Outcome != face.NoVerdict {
			t.Errorf("%s: got %v", cause, verdict)
		}
		testkit.Contains(t, string(testkit.Must(json.Marshal(verdict))), cause)
	}
}

func TestAPanOrACutLeavesOnePerson(t *testing.T) {
	r := public(t)
	testkit.FFmpeg(t, "-version")
	if tracks := testkit.Must(r.EmbedAllInFile(t.Context(), testkit.Data(t, "faults/videos/panning.mp4"))); len(tracks) != 1 {
		t.Errorf("the pan has %d tracks", len(tracks))
	}
	alone := testkit.Must(r.EmbedFile(t.Context(), testkit.Data(t, "faults/videos/with-a-cut/clip.mp4")))
	inFolder := testkit.Must(r.EmbedFile(t.Context(), testkit.Data(t, "faults/videos/with-a-cut")))
	testkit.Near(t, inFolder.Embedding, alone.Embedding, 1e-2)
}

func TestAGalleryOfVersion1IsSearchedMoreStrictly(t *testing.T) {
	r := testkit.Must(face.Open(modelPath, face.Options{Aligned: true}))
	defer r.Close()
	old := testkit.Must(r.OpenGallery("../testdata/v1/gallery.db"))
	identity := testkit.Must(r.Search(t.Context(), old, face.Subject{Embedding: append(make([]float32, 15), 1)}, face.Query{}))
	testkit.OK(t, old.Close())
	if identity.Threshold <= r.Threshold().Score {
		t.Errorf("the threshold is %v, as for one photo", identity.Threshold)
	}
}

func TestEachPersonWhoWalksPastIsOneSubject(t *testing.T) {
	r := public(t)
	testkit.FFmpeg(t, "-version")
	people := testkit.Must(r.EmbedAllInFile(t.Context(), testkit.Data(t, "videos/walking.mp4")))
	// The woman in front crosses most of the picture, and hides two others on her way.
	crosses := func(s face.Subject) bool { return s.Sightings[len(s.Sightings)-1].Box.X-s.Box.X > 900 }
	if len(people) < 7 || len(people) > 12 || !slices.ContainsFunc(people, crosses) {
		t.Errorf("there are %d people", len(people))
	}
}
