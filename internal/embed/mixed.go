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
	if len(parts) < 2 || !j.canCompareFrames() {
		return nil
	}
	typical, core := j.mainPerson(parts)
	return j.checkAgainst(typical, core, parts)
}

// CheckEnrolment is CheckOnePerson for new parts, which must also show the person who is enrolled under the name.
func (j *Judge) CheckEnrolment(name string, enrolled []Evidence, parts []Named) error {
	if len(enrolled) == 0 || !j.canCompareFrames() {
		return j.CheckOnePerson(parts)
	}
	mean := pooledEvidence(nil, enrolled, evenly(len(enrolled)))
	if err := j.checkAgainst(fmt.Sprintf("what is enrolled as %q", name), mean.Vector, parts); err != nil {
		return err
	}
	return j.CheckOnePerson(parts)
}

func (j *Judge) checkAgainst(name string, person []float32, parts []Named) error {
	const wronglyRefused = 0.02 // about this share of honest sets, whatever their size
	t := j.Model.Threshold
	least := t.LeastGenuine(wronglyRefused / float64(max(len(parts), 2)))
	var odd []string
	for _, part := range parts {
		// Flaws, and above all a profile, lower one person's scores by more than they raise those of strangers.
		if model.Dot(part.Vector, person) < t.Raised(least, -4*part.Margin) {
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
