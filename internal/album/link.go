package album

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/model"
)

// person is a cluster of faces.
type person struct {
	members []int
	files   map[string]bool
	sum     []float32 // of the vectors
	margins float64   // summed
	joined  *person   // the one that it has become a part of
}

func (p *person) whole() *person {
	for p.joined != nil {
		p = p.joined
	}
	return p
}

func (p *person) margin() float64 { return p.margins / float64(len(p.members)) }

// mean is not of unit length: the product of two is the mean score of their faces.
func (p *person) mean() []float32 { return model.Mean(p.sum, len(p.members)) }

// meets reports whether a file shows both, who are then two people.
func (p *person) meets(other *person) bool {
	for file := range other.files {
		if p.files[file] {
			return true
		}
	}
	return false
}

func (p *person) absorb(other *person) {
	p.members = append(p.members, other.members...)
	maps.Copy(p.files, other.files)
	model.Add(p.sum, other.sum)
	p.margins += other.margins
	*other = person{joined: p}
}

// link is clustering by average linkage, in rounds. Two clusters join if they hold a match that chance would hardly give
// among so many faces, and if their faces also match on average. The people with most faces come first.
func link(ctx context.Context, m *model.Model, faces []Face) (people []*person, err error) {
	const strangersLinked = 0.1
	for i, f := range faces {
		if f.evidence.Vector != nil {
			people = append(people, &person{members: []int{i}, files: map[string]bool{f.Path: true}, sum: slices.Clone(f.evidence.Vector), margins: f.evidence.Margin})
		}
	}
	t := m.Threshold
	strict, _ := t.ForSearch(len(people), strangersLinked)
	for before := 0; len(people) != before && len(people) > 1; {
		before = len(people)
		matches, err := bestMatches(ctx, m, people, strict)
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			a, b := match.a.whole(), match.b.whole()
			if len(a.members) < len(b.members) {
				a, b = b, a
			}
			if a != b && !a.meets(b) && model.Dot(a.mean(), b.mean()) >= t.Raised(t.Score, a.margin()+b.margin()) {
				a.absorb(b)
			}
		}
		people = slices.DeleteFunc(people, func(p *person) bool { return p.joined != nil })
	}
	slices.SortStableFunc(people, func(a, b *person) int { return len(b.members) - len(a.members) })
	return people, nil
}

type match struct {
	a, b  *person
	score float64
}

func bySurest(a, b match) int { return cmp.Compare(b.score, a.score) }

// bestMatches gives a few for each person, the surest first.
func bestMatches(ctx context.Context, m *model.Model, people []*person, least float64) ([]match, error) {
	const mostEach = 8
	means := make([][]float32, len(people))
	for i, p := range people {
		means[i] = p.mean()
	}
	best := make([][]match, len(people))
	err := eval.Vectors{Rows: means}.Against(ctx, m.Device, means, func(i, first int, scores []float32) {
		for offset, score := range scores {
			a, b := people[i], people[first+offset]
			if float64(score) >= least && a != b && float64(score) >= m.Threshold.Raised(least, a.margin()+b.margin()) {
				best[i] = append(best[i], match{a, b, float64(score)})
			}
		}
		slices.SortStableFunc(best[i], bySurest)
		best[i] = slices.Clone(best[i][:min(len(best[i]), mostEach)])
	})
	return slices.SortedStableFunc(slices.Values(slices.Concat(best...)), bySurest), err
}
