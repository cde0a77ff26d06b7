package data_test

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"math/cmplx"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/kovidgoyal/imaging"
	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/testkit"
)

var size64, size112 = config.Input{Width: 64, Height: 64}, config.Input{Width: 112, Height: 112}

func TestFitIsUmeyamas(t *testing.T) {
	fit := data.Fit(data.Landmarks{98.4 + 114.4i, 148.9 + 115.2i, 116.9 + 137.3i, 101.1 + 161.4i, 145.4 + 161.5i}, data.Template(size112))
	testkit.Near(t, []float64{real(fit.Scale), -imag(fit.Scale), real(fit.Shift), imag(fit.Shift)}, []float64{0.76860, 0.01115, -39.3885, -32.7734}, 1e-4)
}

// In a photo whose red is x and whose green is y, a crop shows where each of its pixels came from.
func TestAlignmentReadsTheRightPlace(t *testing.T) {
	photo := image.NewNRGBA(image.Rect(0, 0, 256, 256))
	for i := range 256 * 256 {
		photo.Set(i%256, i/256, color.NRGBA{uint8(i), uint8(i / 256), 0, 255})
	}
	testkit.Property(t, func(t *rapid.T) {
		scale := cmplx.Rect(rapid.Float64Range(0.3, 3.5).Draw(t, "scale"), rapid.Float64Range(-3, 3).Draw(t, "angle"))
		placed, landmarks := data.Similarity{Scale: scale, Shift: 128 + 128i - scale*(32+32i)}, data.Template(size64)
		for i, z := range landmarks {
			landmarks[i] = placed.Apply(z)
		}
		view := data.View{Misalignment: data.Similarity{Shift: 2i}, Mirror: rapid.Bool().Draw(t, "mirror")}
		crop, want := make([]byte, size64.Bytes()), placed.Apply(20+42i)
		if testkit.Must(data.NewFace(photo, landmarks, size64)).Render(view, crop); view.Mirror {
			want = placed.Apply(43 + 42i)
		}
		pixel := crop[3*(40*64+20):]
		testkit.Near(t, []float64{float64(pixel[0]), float64(pixel[1])}, []float64{real(want), imag(want)}, 1.01)
	})
}

func TestReadyCropsKeepTheirPixels(t *testing.T) {
	photo := synthetic.Face(0, 0, 0)
	for size, region := range map[config.Input]image.Rectangle{size112: photo.Bounds(), {Width: 96, Height: 112}: image.Rect(8, 0, 104, 112)} {
		crop := make([]byte, size.Bytes())
		if data.NewReadyFace(photo, size, false).Render(data.View{}, crop); !bytes.Equal(crop, imaging.AsRGBData8(imaging.Crop(photo, region))) {
			t.Errorf("%v is changed", size)
		}
	}
}

func TestWrongLandmarksAreRefused(t *testing.T) {
	l := data.Template(size112)
	for phrase, landmarks := range map[string]data.Landmarks{
		"the order is": {l[1], l[0], l[2], l[4], l[3]},
		"do not form":  {},
		"in pixels":    {l[0] / 112, l[1] / 112, l[2] / 112, l[3] / 112, l[4] / 112},
		"outside":      {l[0] * 9, l[1] * 9, l[2] * 9, l[3] * 9, l[4] * 9},
	} {
		_, err := data.NewFace(synthetic.Face(0, 0, 0), landmarks, size64)
		testkit.Fails(t, err, phrase)
	}
}

func TestCachedPhotoIsDecodedOnce(t *testing.T) {
	root := t.TempDir()
	testkit.OK(t, synthetic.Write(root, 1, 2, 0))
	photos := testkit.Must(data.FindPeople(root, "", nil)).Photos()
	loader := data.NewLoader(size112, data.Alignment{}, size112.Bytes()) // room for one
	testkit.Must(loader.Load(photos[0]))
	testkit.Must(loader.Load(photos[1]))
	testkit.OK(t, os.RemoveAll(filepath.Dir(photos[0].Path)))
	testkit.Must(loader.Load(photos[0]))
	_, err := loader.Load(photos[1])
	testkit.Fails(t, err, photos[1].Path, "no such file")
}

func drawPeople(t *rapid.T) (people data.People) {
	for i, count := range rapid.SliceOfN(rapid.IntRange(4, 30), 2, 40).Draw(t, "photos") {
		person := data.Person{Name: fmt.Sprint("p", i)}
		for j := range count {
			name := fmt.Sprint(person.Name, "/", j)
			person.Photos = append(person.Photos, data.Photo{Path: name, Name: name})
		}
		people = append(people, person)
	}
	return people
}

func TestBatchDependsOnlyOnSeedAndStep(t *testing.T) {
	c := testkit.Must(config.Defaults())
	testkit.Property(t, func(t *rapid.T) {
		people, step := drawPeople(t), rapid.IntRange(0, 1000).Draw(t, "step")
		sampling := data.Sampling{Batch: rapid.IntRange(4, 70).Draw(t, "batch"), Crop: size64, Augment: c.Augment}
		for kind, sampler := range []func() data.Sampler{
			func() data.Sampler { return sampling.ByPerson(people, 4) },
			func() data.Sampler { return sampling.Shuffled(people) },
			func() data.Sampler { return data.SetMaker{Sampling: sampling, Sets: c.Sets}.Sampler(people) },
		} {
			used := sampler()
			other, plan := used(step+7), used(step)
			if !reflect.DeepEqual(plan, sampler()(step)) || reflect.DeepEqual(plan, other) {
				t.Fatalf("sampler %d is not a function of the step", kind)
			}
			sets := plan.Sets()
			if sets == nil {
				if sets = slices.Collect(slices.Chunk(plan.Shots, 1)); len(sets) != sampling.Batch {
					t.Fatalf("sampler %d gives %d photos", kind, len(sets))
				}
			}
			for i, set := range sets {
				if name := set[len(set)-1].Photo.Name; filepath.Dir(name) != people[plan.Labels[i]].Name {
					t.Fatalf("%s has label %d", name, plan.Labels[i])
				}
			}
			if kind != 1 && (plan.Labels[0] != plan.Labels[1] || slices.Min(plan.Labels) == slices.Max(plan.Labels)) {
				t.Fatalf("sampler %d lacks a positive or a negative: %v", kind, plan.Labels)
			}
		}
	})
}

func TestValidationIsNeverTrainedOn(t *testing.T) {
	c := testkit.Must(config.Defaults())
	testkit.Property(t, func(t *rapid.T) {
		split := testkit.Must(data.HoldOut(drawPeople(t), c.Validation, false, func(string) bool { return false }))
		for _, held := range split.Validation.Photos() {
			if slices.ContainsFunc(split.Train.Photos(), func(p data.Photo) bool {
				return p.Path == held.Path || !split.SamePeople && filepath.Dir(p.Path) == filepath.Dir(held.Path)
			}) {
				t.Fatalf("%s is on both sides", held.Path)
			}
		}
		if len(split.Validation) < 2 || len(split.Train) < 2 {
			t.Fatalf("%d and %d people", len(split.Train), len(split.Validation))
		}
	})
}

func TestMostFrontalGoesByLandmarks(t *testing.T) {
	frontal, turned := data.Template(size112), data.Template(size112)
	turned[2] += 15
	got := testkit.Must(data.NewLoader(size64, data.Alignment{}, 0).MostFrontal([]data.Photo{{Landmarks: &turned}, {Landmarks: &frontal}}, 0.5))
	if len(got) != 1 || got[0].Landmarks != &frontal {
		t.Errorf("got %+v", got)
	}
}
