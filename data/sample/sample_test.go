package sample_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/internal/testkit"
)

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
		people := drawPeople(t)
		step := rapid.IntRange(0, 1000).Draw(t, "step")
		sampling := sample.Options{Batch: rapid.IntRange(4, 70).Draw(t, "batch"), Crop: config.Input{Width: 64, Height: 64}, Augment: c.Augment}
		for kind, sampler := range []func() sample.Sampler{
			func() sample.Sampler { return sampling.ByPerson(people, 4) },
			func() sample.Sampler { return sampling.Shuffled(people) },
			func() sample.Sampler { return sample.SetMaker{Options: sampling, Sets: c.Sets}.Sampler(people) },
		} {
			used := sampler()
			other := used(step + 7)
			plan := used(step)
			if !reflect.DeepEqual(plan, sampler()(step)) || reflect.DeepEqual(plan, other) {
				t.Fatalf("sampler %d is not a function of the step", kind)
			}
			sets := plan.Sets()
			if sets == nil {
				sets = slices.Collect(slices.Chunk(plan.Shots, 1))
				if len(sets) != sampling.Batch {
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
		split := testkit.Must(sample.HoldOut(drawPeople(t), c.Validation, false, func(string) bool { return false }))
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

func TestPlansDropWhatFailed(t *testing.T) {
	plan := sample.Plan{Shots: make([]data.Shot, 5), Labels: []int{7, 8, 9}, Lengths: []int{2, 2, 1}}
	kept, pixels := plan.Without([]error{3: os.ErrInvalid, 4: nil}, []byte("aabbccddee"))
	if len(kept.Shots) != 3 || !slices.Equal(kept.Labels, []int{7, 9}) || !slices.Equal(kept.Lengths, []int{2, 1}) || string(pixels) != "aabbee" {
		t.Errorf("got %+v and %s", kept, pixels)
	}
}
