package eval

import (
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
)

// Benchmark is what a protocol's files say, before any image is read.
type Benchmark struct {
	Photos  []data.Photo // each once
	Quality []float32    // a weight for each photo in media pooling; nil for none
	Items   []Item
	Parts   []Part
	// Averaged says that the parts are splits of one test. Otherwise each figure comes from the first part that has it.
	Averaged  bool
	Pooling   Pooling // the usual one, for a model without a learned aggregator
	Skippable bool    // no list names the photos, so an unreadable one may be left out
	Note      string
}

// Item is what gets one vector: a photo, a video or a template.
type Item struct {
	Name, Person string
	Photos       []int
	Media        []string // the video or still that each photo is from; nil for one each
	Yaw          *int     // in degrees, to either side
}

// Part is one test on the items. It compares listed pairs, or all pairs, and may search a gallery.
type Part struct {
	Name            string
	Pairs           []Pair
	AllPairs        bool
	Gallery, Probes []int
	Classify        bool // a model with a classifier names every item, instead of searching the gallery
}

// Pair is two items. Folds count from 1; 0 means that the protocol has none.
type Pair struct {
	A, B int32
	Fold uint8
	Same bool
}

// seenBy counts the people whose names are among those that a model was trained on.
func (b *Benchmark) seenBy(m *model.Model) int { return m.TrainedOn.Count(b.Names()) }

// Names gives the person of each item.
func (b *Benchmark) Names() []string {
	names := make([]string, len(b.Items))
	for i, item := range b.Items {
		names[i] = item.Person
	}
	return names
}

// people numbers the persons of the items.
func (b *Benchmark) people() []int {
	numbers := map[string]int{}
	labels := make([]int, len(b.Items))
	for i, item := range b.Items {
		if _, seen := numbers[item.Person]; !seen {
			numbers[item.Person] = len(numbers)
		}
		labels[i] = numbers[item.Person]
	}
	return labels
}
