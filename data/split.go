package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gridface/gridface/config"
)

// Split divides a data set for training.
type Split struct {
	Train, Validation People
	SamePeople        bool // photos were held out, not people
}

// HoldOut sets validation people aside. It goes by their names, not by the seed, so that runs can be compared.
// If there are too few people for that, or keepEveryone, it holds out some photos of each instead.
func HoldOut(people People, c config.Validation, keepEveryone bool) (Split, error) {
	paired := people.Filter(func(p Person) bool { return len(p.Photos) >= 2 && !p.IsUnknown() })
	if len(paired) < 2 {
		return Split{}, fmt.Errorf("training needs at least 2 people with 2 photos each; %d of the %d people have that many", len(paired), len(people))
	}
	if c.Share == 0 {
		return Split{Train: people}, nil
	}
	const fewestToSplit, fewestHeld = 12, 4
	if keepEveryone || len(paired) < fewestToSplit {
		return holdOutPhotos(people, c)
	}
	slices.SortFunc(paired, func(a, b Person) int { return cmp.Compare(Lottery(a.Name), Lottery(b.Name)) })
	count := min(max(int(math.Round(c.Share*float64(len(paired)))), fewestHeld), c.MaxPeople)
	var split Split
	held := map[string]bool{}
	for _, person := range paired[:count] {
		held[person.Name] = true
		split.Validation = append(split.Validation, Person{person.Name, spread(person.Photos, c.MaxPhotos)})
	}
	split.Train = people.Filter(func(p Person) bool { return !held[p.Name] })
	return split, nil
}

// Lottery orders names at random, but always alike.
func Lottery(name string) uint64 { return Random(0, name, 0).Uint64() }

// spread picks at most count photos, evenly, so that every sub-folder has its part.
func spread(photos []Photo, count int) []Photo {
	picked := make([]Photo, min(count, len(photos)))
	for i := range picked {
		picked[i] = photos[i*len(photos)/len(picked)]
	}
	return picked
}

func holdOutPhotos(people People, c config.Validation) (Split, error) {
	split := Split{SamePeople: true}
	for _, person := range people {
		total := len(person.Photos)
		if total >= 4 && !person.IsUnknown() && len(split.Validation) < c.MaxPeople {
			kept := total - min(max(2, int(c.Share*float64(total))), c.MaxPhotos)
			split.Validation = append(split.Validation, Person{person.Name, person.Photos[kept:]})
			person.Photos = person.Photos[:kept]
		}
		split.Train = append(split.Train, person)
	}
	if len(split.Validation) < 2 {
		return Split{}, fmt.Errorf("%d people are too few to hold some out, and fewer than 2 of them have the 4 photos needed to hold out photos: add photos, or train without validation by --set validation.share=0", len(people))
	}
	return split, nil
}
