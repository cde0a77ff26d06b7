package eval

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/gridface/gridface/data"
)

// FewestInGroup is how many people a group needs to have rates.
const FewestInGroup = 5

// GroupErrors are the rates at the model's threshold, over the pairs within one group of people.
type GroupErrors struct {
	Column       string   `json:"column"`
	Group        string   `json:"group"`
	People       int      `json:"people"`
	FalseAccepts Estimate `json:"false_accepts"`
	// FalseRejects is nil if nobody in the group has two photos.
	FalseRejects *Estimate `json:"false_rejects"`
}

// Estimate is a rate, or a difference of two.
type Estimate struct {
	Value    float64  `json:"value"`
	Interval Interval `json:"interval"`
}

// InPoints spells a difference in percentage points.
func (e Estimate) InPoints() string {
	return fmt.Sprintf("%+.2f (%+.2f to %+.2f)", 100*e.Value, 100*e.Interval[0], 100*e.Interval[1])
}

// groupErrors leaves out the groups that are too small.
func (r *run) groupErrors(ctx context.Context, vectors Vectors) (all []GroupErrors, err error) {
	if r.Model.Threshold == nil {
		return nil, errors.New("the rates of groups are at the model's threshold, and it has none: run `gridface calibrate` first")
	}
	itemsOf := map[string][]int{}
	for i, item := range r.Items {
		itemsOf[item.Person] = append(itemsOf[item.Person], i)
	}
	for _, group := range r.Groups {
		comparisons, people := pairsWithin(ctx, r, group, itemsOf, vectors)
		if people < FewestInGroup {
			continue
		}
		genuine, impostors, err := comparisons.acceptedByPerson([]float64{r.Model.Threshold.Score})
		if err != nil {
			return nil, err
		}
		far, _ := impostors[0].rate()
		found := GroupErrors{Column: group.Column, Group: group.Value, People: people, FalseAccepts: Estimate{far, impostors[0].interval(1)}}
		if tar, pairs := genuine[0].rate(); pairs > 0 {
			accepted := genuine[0].interval(1)
			found.FalseRejects = &Estimate{1 - tar, Interval{1 - accepted[1], 1 - accepted[0]}}
		}
		all = append(all, found)
	}
	return all, nil
}

func pairsWithin(ctx context.Context, r *run, group data.Group, itemsOf map[string][]int, vectors Vectors) (_ Comparisons, people int) {
	var own Vectors
	var labels []int
	for _, name := range group.People {
		for _, item := range itemsOf[name] {
			own.Rows = append(own.Rows, vectors.Rows[item])
			labels = append(labels, people)
		}
		people += min(len(itemsOf[name]), 1)
	}
	return AllPairs(ctx, r.Model.Device, own, labels), people
}

// GroupTable has a header, and a row for each group, in %.
func GroupTable(groups []GroupErrors) [][]string {
	cell := func(e *Estimate) string {
		if e == nil {
			return "no pairs"
		}
		percent := func(rate float64) float64 { return math.Round(rate*1e10) / 1e8 }
		return fmt.Sprintf("%.3g (%.3g to %.3g)", percent(e.Value), percent(e.Interval[0]), percent(e.Interval[1]))
	}
	rows := [][]string{{"group", "people", "false accepts, %", "false rejects, %"}}
	for _, g := range groups {
		rows = append(rows, []string{g.Column + ": " + g.Group, fmt.Sprint(g.People), cell(&g.FalseAccepts), cell(g.FalseRejects)})
	}
	return rows
}
