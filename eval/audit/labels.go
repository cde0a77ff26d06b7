package audit

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

// What counts as a high or a low score is learned from the data itself, so that any model serves, calibrated or not.

// spread describes scores by the median and the deviation of their atanh, in which they are about normal.
// A few wrong labels change neither.
type spread struct{ median, deviation float64 }

func stretched(score float64) float64 { return math.Atanh(min(max(score, -0.999), 0.999)) }

func spreadOf(scores []float64) spread {
	if len(scores) == 0 {
		return spread{math.NaN(), math.NaN()} // no score is then high or low
	}
	const quartilesApart = 1.349 // in deviations
	slices.Sort(scores)
	at := func(share float64) float64 { return stretched(scores[int(share*float64(len(scores)))]) }
	return spread{at(0.5), (at(0.75) - at(0.25)) / quartilesApart}
}

// above is the score that lies so many deviations above the median.
func (s spread) above(deviations float64) float64 {
	return math.Tanh(s.median + deviations*s.deviation)
}

// centre is the sum of the vectors of a person's trusted faces.
type centre struct {
	sum     []float32
	members []int
}

// centres has no members for the folder of strangers.
func (a *auditor) centres(isDoubted []bool) []centre {
	centres := make([]centre, len(a.people))
	for i := range centres {
		centres[i].sum = make([]float32, len(a.faces[0].vector))
	}
	for i, f := range a.faces {
		if isDoubted[i] || a.people[f.person].IsUnknown() {
			continue
		}
		c := &centres[f.person]
		c.members = append(c.members, i)
		model.Add(c.sum, f.vector)
	}
	return centres
}

func meansOf(centres []centre) (means [][]float32) {
	for _, c := range centres {
		means = append(means, model.Mean(c.sum, len(c.members)))
	}
	return means
}

// match is a face's mean score with the other faces of its own person, and with those of the other person who suits it best.
type match struct {
	own, best float64 // own is NaN for a person's only face
	person    int
	others    int // the faces that own is the mean over
}

func (a *auditor) matches(ctx context.Context, centres []centre, isDoubted []bool) ([]match, error) {
	matches := make([]match, len(a.faces))
	var vectors eval.Vectors
	for i, f := range a.faces {
		c := centres[f.person]
		total, others := model.Dot(f.vector, c.sum), len(c.members)
		if !isDoubted[i] && others > 0 {
			total, others = total-1, others-1
		}
		matches[i] = match{own: math.NaN(), best: -1, others: others}
		if others > 0 {
			matches[i].own = total / float64(others)
		}
		vectors.Rows = append(vectors.Rows, f.vector)
	}
	err := vectors.Against(ctx, a.device, meansOf(centres), func(i, first int, scores []float32) {
		for offset, score := range scores {
			if person := first + offset; float64(score) > matches[i].best && person != a.faces[i].person {
				matches[i].best, matches[i].person = float64(score), person
			}
		}
	})
	return matches, err
}

// strangers samples the scores of two people's faces.
func (a *auditor) strangers() spread {
	const samples = 20_000
	random := seeded.Random(0, "audit", 0)
	var scores []float64
	for range samples {
		first, second := a.faces[random.IntN(len(a.faces))], a.faces[random.IntN(len(a.faces))]
		if first.person != second.person {
			scores = append(scores, model.Dot(first.vector, second.vector))
		}
	}
	return spreadOf(scores)
}

// scales says what scores are usual.
type scales struct{ genuine, strangers spread }

func (s scales) isLikely(m match) bool {
	return m.best > max(s.strangers.above(3), s.genuine.above(-2))
}

// isWrong wants a face to score with its own person as strangers do, and further evidence: that it is far below
// what honest faces score, or that it suits someone else.
func (s scales) isWrong(m match) bool {
	isOutlier := m.others >= 2 && m.own < s.genuine.above(-3.5)
	return m.own < s.strangers.above(2.5) && (isOutlier || s.isLikely(m) && m.own < s.genuine.above(-2))
}

func (a *auditor) checkLabels(ctx context.Context) ([]Finding, error) {
	if len(a.faces) == 0 {
		return nil, nil
	}
	matches, isDoubted, usual, err := a.doubtLabels(ctx)
	if err != nil {
		return nil, err
	}
	centres := a.centres(isDoubted)
	same, err := a.findSamePeople(ctx, centres, usual)
	return append(a.wrongLabels(matches, isDoubted, centres, usual), same...), err
}

// doubtLabels looks twice, as a wrong photo also lowers the scores of the right ones beside it.
func (a *auditor) doubtLabels(ctx context.Context) (matches []match, isDoubted []bool, usual scales, err error) {
	isDoubted = make([]bool, len(a.faces))
	usual.strangers = a.strangers()
	for range 2 {
		if matches, err = a.matches(ctx, a.centres(isDoubted), isDoubted); err != nil {
			return nil, nil, usual, err
		}
		var own []float64
		for i, m := range matches {
			if m.others > 0 && !isDoubted[i] {
				own = append(own, m.own)
			}
		}
		usual.genuine = spreadOf(own)
		for i, m := range matches {
			isDoubted[i] = usual.isWrong(m) || isDoubted[i] && m.others == 0
		}
	}
	return matches, isDoubted, usual, nil
}

// Mislabelled marks the photos that suit another of the people, and not their own. It takes each photo's unit vector.
// A face that is merely hard, and suits nobody, is not marked.
func Mislabelled(ctx context.Context, device tensor.Device, people data.People, vectors [][]float32) ([]bool, error) {
	a := auditor{device: device, people: people}
	for i, owner := range people.Labels() {
		a.faces = append(a.faces, face{person: owner, vector: vectors[i]})
	}
	matches, isWrong, usual, err := a.doubtLabels(ctx)
	for i, m := range matches {
		isWrong[i] = isWrong[i] && usual.isLikely(m)
	}
	return isWrong, err
}

func (a *auditor) wrongLabels(matches []match, isDoubted []bool, centres []centre, usual scales) (findings []Finding) {
	var wrong []int
	for i := range matches {
		if isDoubted[i] {
			wrong = append(wrong, i)
		}
	}
	slices.SortStableFunc(wrong, func(i, j int) int { return cmp.Compare(matches[j].best, matches[i].best) })
	isListed := map[string]bool{} // a video once
	for _, i := range wrong {
		f, m := a.faces[i], matches[i]
		if isListed[fileOf(f.photo)] {
			continue
		}
		isListed[fileOf(f.photo)] = true
		finding := Finding{Kind: WrongLabel, Path: fileOf(f.photo), Shown: append([]data.Photo{f.photo}, a.typical(centres[f.person])...)}
		if m.others > 0 {
			finding.Score = m.own
		}
		if usual.isLikely(m) {
			finding.Other, finding.Score = a.people[m.person].Name, m.best
			finding.Shown = append(finding.Shown, a.typical(centres[m.person])...)
		}
		findings = append(findings, finding)
	}
	return findings
}

// typical is the photo nearest to a centre, if that has one.
func (a *auditor) typical(c centre) []data.Photo {
	if len(c.members) == 0 {
		return nil
	}
	nearness := func(i int) float64 { return model.Dot(a.faces[i].vector, c.sum) }
	return []data.Photo{a.faces[slices.MaxFunc(c.members, func(i, j int) int { return cmp.Compare(nearness(i), nearness(j)) })].photo}
}

// findSamePeople lists, for each person, the likeliest later name that scores with them as one person's photos do.
func (a *auditor) findSamePeople(ctx context.Context, centres []centre, usual scales) (findings []Finding, err error) {
	// Among so many pairs, chance alone reaches √(2·ln pairs) deviations, and real scores have a longer tail.
	pairs := max(float64(len(centres))*float64(len(centres)-1)/2, 10)
	least := max(usual.genuine.above(-1), usual.strangers.above(math.Sqrt(2*math.Log(pairs))+1))
	best := make([]match, len(centres))
	means := meansOf(centres)
	err = eval.Vectors{Rows: means}.Against(ctx, a.device, means, func(person, first int, scores []float32) {
		for offset, score := range scores {
			if first+offset > person && float64(score) > best[person].best {
				best[person] = match{best: float64(score), person: first + offset}
			}
		}
	})
	for person, m := range best {
		if m.best > max(least, 0) {
			findings = append(findings, Finding{
				Kind: SamePerson, Path: a.people[person].Name, Other: a.people[m.person].Name, Score: m.best,
				Shown: slices.Concat(a.typical(centres[person]), a.typical(centres[m.person])),
			})
		}
	}
	slices.SortStableFunc(findings, bySurest)
	return findings, err
}

func bySurest(a, b Finding) int { return cmp.Compare(b.Score, a.Score) }
