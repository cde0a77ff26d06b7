package sample

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/seeded"
)

// Split divides a data set for training.
type Split struct {
	Train, Validation data.People
	SamePeople        bool // photos were held out, not people
}

// HoldOut sets validation people aside. It goes by their names, not by the seed, so that runs can be compared.
// If there are too few people for that, or keepEveryone, it holds out some photos of each instead.
// Nothing is held out of those whom the model is known to be trained on, which may leave nothing to validate on.
func HoldOut(people data.People, c config.Validation, keepEveryone bool, isKnown func(name string) bool) (Split, error) {
	paired := people.Filter(func(p data.Person) bool { return p.Count() >= 2 && !p.IsUnknown() })
	if len(paired) < 2 {
		return Split{}, fmt.Errorf("training needs at least 2 people with 2 photos each; %d of the %d people have that many", len(paired), len(people))
	}
	if c.Share == 0 {
		return Split{Train: people}, nil
	}
	sortByLottery(paired)
	isNew := func(p data.Person) bool { return !isKnown(p.Name) }
	unseen := paired.Filter(isNew)
	// The new people give their share. Those who would be held out anyway, as on the data of the base model's own run, all count.
	usual := paired[:heldCount(len(paired), c)]
	count := max(heldCount(len(unseen), c), len(usual.Filter(isNew)))
	if keepEveryone || count < min(fewestHeld, c.MaxPeople) {
		return holdOutPhotos(people, c, isKnown)
	}
	var split Split
	held := map[string]bool{}
	for _, person := range unseen[:count] {
		held[person.Name] = true
		split.Validation = append(split.Validation, person.Evenly(c.MaxPhotos))
	}
	split.Train = people.Filter(func(p data.Person) bool { return !held[p.Name] })
	return split, nil
}

func sortByLottery(people data.People) {
	lots := make(map[string]uint64, len(people))
	for _, person := range people {
		lots[person.Name] = seeded.Lottery(person.Name)
	}
	slices.SortFunc(people, func(a, b data.Person) int { return cmp.Compare(lots[a.Name], lots[b.Name]) })
}

const fewestToSplit, fewestHeld = 12, 4

func heldCount(people int, c config.Validation) int {
	if people < fewestToSplit {
		return 0
	}
	return min(max(int(math.Round(c.Share*float64(people))), min(c.MinPeople, people/3)), c.MaxPeople)
}

// Evenly picks at most count, evenly.
func Evenly[T any](all []T, count int) []T {
	picked := make([]T, min(count, len(all)))
	for i := range picked {
		picked[i] = all[i*len(all)/len(picked)]
	}
	return picked
}

func holdOutPhotos(people data.People, c config.Validation, isKnown func(name string) bool) (Split, error) {
	split := Split{SamePeople: true}
	for _, person := range people {
		total := person.Count()
		if total >= 4 && !person.IsUnknown() && !isKnown(person.Name) && len(split.Validation) < c.MaxPeople {
			kept := total - min(max(2, int(c.Share*float64(total))), c.MaxPhotos)
			split.Validation = append(split.Validation, person.Slice(kept, total).Listed())
			person = person.Slice(0, kept)
		}
		split.Train = append(split.Train, person)
	}
	if len(split.Validation) < 2 && slices.ContainsFunc(people.Names(), isKnown) {
		return Split{Train: people}, nil
	}
	if len(split.Validation) < 2 {
		return Split{}, fmt.Errorf("%d people are too few to hold some out, and fewer than 2 of them have the 4 photos needed to hold out photos: add photos, or train without validation by --set validation.share=0", len(people))
	}
	return split, nil
}
