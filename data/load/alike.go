package load

import (
	"fmt"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
)

// CheckPeopleDiffer refuses data in which most faces also stand under another name, as nothing can be learned from it.
// It looks at a sample.
func (l *Loader) CheckPeopleDiffer(people data.People) error {
	const mostPeople, mostPhotos = 64, 4
	var shots []data.Shot
	var owners []int
	for owner, person := range sample.Evenly(people, mostPeople) {
		for _, photo := range person.Evenly(mostPhotos).Photos {
			shots = append(shots, data.Shot{Photo: &photo})
			owners = append(owners, owner)
		}
	}
	pixels, failures := l.Render(shots)
	crops := slices.Collect(slices.Chunk(pixels, l.Crop.Bytes()))
	var repeated int
	var example string
	for i := range shots {
		for j := range shots {
			if owners[i] != owners[j] && failures[i] == nil && failures[j] == nil && lookIdentical(crops[i], crops[j]) {
				repeated++
				example = fmt.Sprintf("%v and %v", shots[j].Photo, shots[i].Photo)
				break
			}
		}
	}
	if 2*repeated > len(shots) {
		return fmt.Errorf("%d of the %d photos looked at are identical to a photo of another person, such as %s: each person needs photos of their own",
			repeated, len(shots), example)
	}
	return nil
}

// lookIdentical allows for what saving a picture again changes.
func lookIdentical(a, b []byte) bool {
	const meanLevels = 2
	allowance := meanLevels * len(a)
	for i := 0; i < len(a) && allowance >= 0; i++ {
		allowance -= int(max(a[i], b[i]) - min(a[i], b[i]))
	}
	return allowance >= 0
}
