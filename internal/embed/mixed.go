package embed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gridface/gridface/model"
)

// ErrMixed means that what should show one person shows several.
var ErrMixed = errors.New("it mixes people")

// Named is the evidence of one file, or of another part of what should be one person.
type Named struct {
	Name string
	Evidence
}

// CheckOnePerson names the parts that are plainly not of the person whom most show.
// A part that merely misses the threshold passes, as under a weak model many honest photos do.
func (j *Judge) CheckOnePerson(parts []Named) error {
	if len(parts) < 2 || !j.CanCompareFrames() {
		return nil
	}
	typical, core := j.mainPerson(parts)
	if j.areUnrelated(parts) {
		return checkAgainst(j.Model.Threshold, j.Model.Threshold.Score, typical, core, parts)
	}
	return checkAgainst(j.Model.Threshold, j.leastHonest(len(parts)), typical, core, parts)
}

// leastHonest is the score that each of so many parts reaches in nearly all honest sets.
func (j *Judge) leastHonest(parts int) float64 {
	const wronglyRefused = 0.02
	return j.Model.Threshold.LeastGenuine(wronglyRefused / float64(max(parts, 2)))
}

// areUnrelated goes by the mean score of all pairs, which tells even where a weak model cannot be sure of any one part.
func (j *Judge) areUnrelated(parts []Named) bool {
	const fewestParts, lowShare = 3, 0.04
	if len(parts) < fewestParts {
		return false
	}
	count := float64(len(parts))
	sum, margin := make([]float32, len(parts[0].Vector)), 0.0
	for _, part := range parts {
		margin += part.Margin / count
		model.Add(sum, part.Vector)
	}
	meanScore := (model.Dot(sum, sum) - count) / (count * (count - 1))
	t := j.Model.Threshold
	return meanScore < lowered(t, t.LeastGenuine(lowShare), margin)
}

// lowered allows for flaws, and above all a profile, which lower one person's scores by more than they raise strangers'.
func lowered(t *model.Threshold, score, margin float64) float64 { return t.Raised(score, -4*margin) }

// CheckEnrolment is CheckOnePerson for new parts, which must also show the person who is enrolled under the name.
func (j *Judge) CheckEnrolment(name string, enrolled []Evidence, parts []Named) error {
	if len(enrolled) == 0 || !j.CanCompareFrames() {
		return j.CheckOnePerson(parts)
	}
	mean := pooledEvidence(nil, enrolled, evenly(len(enrolled)))
	if err := checkAgainst(j.Model.Threshold, j.leastHonest(len(parts)), fmt.Sprintf("what is enrolled as %q", name), mean.Vector, parts); err != nil {
		return err
	}
	return j.CheckOnePerson(parts)
}

// checkAgainst names the parts that score less than least with a person.
func checkAgainst(t *model.Threshold, least float64, name string, person []float32, parts []Named) error {
	var odd []string
	for _, part := range parts {
		if model.Dot(part.Vector, person) < lowered(t, least, part.Margin) {
			odd = append(odd, part.Name)
		}
	}
	if len(odd) == 0 {
		return nil
	}
	const mostNamed = 10
	if len(odd) > mostNamed {
		odd = append(odd[:mostNamed], fmt.Sprint(len(odd)-mostNamed, " more"))
	}
	return fmt.Errorf("%w: the face in %s is not the one in %s", ErrMixed, strings.Join(odd, ", "), name)
}

// mainPerson gives the name of the most typical part, and the mean of the parts that match it.
func (j *Judge) mainPerson(parts []Named) (name string, mean []float32) {
	meanOf := func(keep func(Evidence) bool) []float32 {
		var kept []Evidence
		for _, part := range parts {
			if keep(part.Evidence) {
				kept = append(kept, part.Evidence)
			}
		}
		return pooledEvidence(nil, kept, evenly(len(kept))).Vector
	}
	all := meanOf(func(Evidence) bool { return true })
	// Of two parts, neither is more typical, and rounding must not choose the worse one.
	typicality := func(part Named) float64 { return model.Dot(part.Vector, all) - 0.1*part.Margin }
	typical := slices.MaxFunc(parts, func(a, b Named) int { return cmp.Compare(typicality(a), typicality(b)) })
	least := min(j.Model.Threshold.Score, 0.999) // the typical part matches itself
	return typical.Name, meanOf(func(part Evidence) bool { return model.Dot(part.Vector, typical.Vector) >= least })
}
