package protocol

import (
	"context"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/eval"
)

// addPeople makes an item of each sub-folder and each loose photo, and returns each person's.
func (b *builder) addPeople(people data.People) (items [][]int) {
	b.Skippable = true
	for _, person := range people {
		loose, sets := person.Sets()
		if b.Singly {
			loose = person.Photos
			sets = nil
		}
		var own []int
		for _, set := range append(sets, data.Singly(loose)...) {
			own = append(own, b.set(set.Name, person.Name, set.Photos...))
		}
		items = append(items, own)
	}
	return items
}

func (b *builder) findPeople() (data.People, error) {
	people, err := data.FindPeople(b.Data, b.People, nil)
	if err != nil || b.Videos == nil {
		return people, err
	}
	people, _, err = b.Videos.PeopleWithFrames(b.ctx, people, b.MaxUnreadable, b.Progress)
	return people, err
}

// AllPairs compares every two photos of the people.
func AllPairs(people data.People) eval.Benchmark {
	b := newBuilder(context.Background(), Source{Singly: true})
	b.addPeople(people)
	b.Parts = []eval.Part{{AllPairs: true}}
	return b.Benchmark
}

// readFolder compares all pairs. Strangers are left out, as two of them may or may not be the same.
func readFolder(b *builder) error {
	people, err := b.findPeople()
	if err != nil {
		return err
	}
	known := people.Filter(func(p data.Person) bool { return !p.IsUnknown() })
	if len(known) < len(people) {
		b.Note = "The folder unknown is left out; the protocol tracks uses it."
	}
	b.addPeople(known)
	b.Parts = []eval.Part{{AllPairs: true}}
	return nil
}

// readTracks is open-set identification, as on VIPL-TV. Each person's first set is enrolled, and all others are probes.
func readTracks(b *builder) error {
	people, err := b.findPeople()
	if err != nil {
		return err
	}
	part := eval.Part{Classify: true}
	for i, items := range b.addPeople(people) {
		if !people[i].IsUnknown() {
			part.Gallery = append(part.Gallery, items[0])
			items = items[1:]
		}
		part.Probes = append(part.Probes, items...)
	}
	b.Parts = []eval.Part{part}
	return nil
}
