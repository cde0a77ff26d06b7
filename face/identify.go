package face

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/parallel"

	"github.com/gridface/gridface/face/gallery"
	"github.com/gridface/gridface/internal/embed"
)

// OpenGallery opens a gallery of this model's, and makes it if it does not exist.
func (r *Recognizer) OpenGallery(path string) (*gallery.Gallery, error) {
	identity, err := r.judge.Identity()
	if err != nil {
		return nil, err
	}
	return gallery.OpenOrCreate(path, identity)
}

// identityFor lets a fine-tuned model stand for its base, if their vectors are compatible.
func (r *Recognizer) identityFor(g *gallery.Gallery) (string, error) {
	if base := r.judge.Model.Compatible; base != "" && base == g.Model() {
		return base, nil
	}
	return r.judge.Identity()
}

// Enrol adds subjects to a gallery under a name: all of them, or none. It fails with ErrMixed if they are not of one
// person, or not of the one who has the name already.
func (r *Recognizer) Enrol(ctx context.Context, g *gallery.Gallery, name string, subjects ...Subject) error {
	_, err := r.EnrolNew(ctx, g, name, subjects...)
	return err
}

// EnrolNew is Enrol, and counts the vectors that the name did not have yet.
func (r *Recognizer) EnrolNew(ctx context.Context, g *gallery.Gallery, name string, subjects ...Subject) (added int, err error) {
	identity, err := r.identityFor(g)
	if err != nil {
		return 0, err
	}
	parts := make([]embed.Named, len(subjects))
	entries := make([]gallery.Entry, len(subjects))
	for i, subject := range subjects {
		parts[i].Name = cmp.Or(subject.Source, fmt.Sprint("subject ", i+1))
		if parts[i].Evidence, err = r.evidence(subject); err != nil {
			return 0, fmt.Errorf("%s: %w", parts[i].Name, err)
		}
		entries[i] = gallery.Entry{Vector: subject.Embedding, Margin: subject.Margin}
	}
	return g.Enrol(ctx, identity, name, entries, func(enrolled []gallery.Entry) error {
		known := make([]embed.Evidence, len(enrolled))
		for i, entry := range enrolled {
			known[i] = embed.Evidence{Vector: entry.Vector, Margin: max(entry.Margin, 0)}
		}
		return r.judge.CheckEnrolment(name, known, parts)
	})
}

// Query tunes a search. Zero values mean 3 matches and an FPIR of 0.01.
type Query struct {
	Matches int     // how many people to list
	FPIR    float64 // the share of strangers that may be taken for someone, whatever the gallery's size
}

// Identity is the answer for one subject. With NoVerdict, the subject's Cause says why.
type Identity struct {
	Subject
	Outcome      Outcome         `json:"result"`
	Name         string          `json:"name,omitempty"` // only if Known
	Matches      []gallery.Match `json:"matches"`
	Threshold    float64         `json:"threshold,omitempty"`              // for the best match
	Extrapolated bool            `json:"threshold_extrapolated,omitempty"` // the calibration had too few pairs for a gallery this large
}

// Search looks a subject up in a gallery.
func (r *Recognizer) Search(ctx context.Context, g *gallery.Gallery, subject Subject, query Query) (Identity, error) {
	result := Identity{Subject: subject, Outcome: NoVerdict, Matches: []gallery.Match{}}
	if !(query.FPIR >= 0 && query.FPIR < 1) {
		return result, fmt.Errorf("the FPIR is %g, and must be a fraction between 0 and 1", query.FPIR)
	}
	identity, err := r.identityFor(g)
	if err != nil {
		return result, err
	}
	if _, unusable := r.evidence(subject); unusable != nil {
		result.Cause = unusable.Error()
		return result, g.CheckModel(identity)
	}
	matches, searched, err := g.Search(ctx, identity, subject.Embedding, cmp.Or(query.Matches, 3))
	if err != nil {
		return result, err
	}
	result.Matches = matches
	result.Outcome = Uncalibrated
	t := r.Threshold()
	if t == nil {
		return result, nil
	}
	result.Outcome = Unknown
	result.Threshold, result.Extrapolated = t.ForSearch(searched, cmp.Or(query.FPIR, 0.01))
	if searched == 0 {
		return result, nil
	}
	best := matches[0]
	result.Threshold = t.Raised(result.Threshold, subject.Margin+r.marginOf(best, subject))
	if float64(best.Score) >= result.Threshold {
		result.Outcome = Known
		result.Name = best.Name
	}
	return result, nil
}

// marginOf assumes the worst of a vector that was enrolled without a margin: that it is a large set's, or as flawed as the subject.
func (r *Recognizer) marginOf(match gallery.Match, subject Subject) float64 {
	const lengthOfLargeSet = 0.8
	if match.Margin == gallery.UnknownMargin {
		return max(r.Threshold().SetMargin(lengthOfLargeSet), subject.Margin)
	}
	return match.Margin
}

// Identify looks up every face of an image. One without faces gives none.
func (r *Recognizer) Identify(ctx context.Context, g *gallery.Gallery, photo image.Image, query Query) ([]Identity, error) {
	subjects, err := r.EmbedAll(ctx, photo)
	if err != nil {
		return nil, err
	}
	return r.searchAll(ctx, g, subjects, query)
}

func (r *Recognizer) searchAll(ctx context.Context, g *gallery.Gallery, subjects []Subject, query Query) ([]Identity, error) {
	identities := make([]Identity, len(subjects))
	for i, subject := range subjects {
		fault.WarnSkipped(subject.Skipped)
		identity, err := r.Search(ctx, g, subject, query)
		if err != nil {
			return nil, err
		}
		identities[i] = identity
	}
	return identities, nil
}

// IdentifyFiles looks up every face of photos, every person of videos, and each folder as one person.
// So that none is lost from view, a path that gives no subject gets an Identity whose Outcome and Cause say why.
// If no path is readable, that is an error. After each path it calls done, if that is not nil, from any goroutine.
func (r *Recognizer) IdentifyFiles(ctx context.Context, g *gallery.Gallery, paths []string, query Query, done func()) ([]Identity, error) {
	byPath := make([][]Identity, len(paths))
	failures := make([]error, len(paths))
	err := parallel.For(len(paths), func(i int) error {
		if done != nil {
			defer done()
		}
		subjects, err := r.EmbedAllInFile(ctx, paths[i])
		if fault.IsFatal(err) {
			return err
		}
		if len(subjects) > 0 {
			byPath[i], err = r.searchAll(ctx, g, subjects, query)
			return err
		}
		identity := withoutSubject(paths[i], err)
		byPath[i] = []Identity{identity}
		if identity.Outcome == Unreadable {
			failures[i] = err
		}
		return nil
	})
	failures = slices.DeleteFunc(failures, func(failure error) bool { return failure == nil })
	if len(failures) > 0 && len(failures) == len(paths) {
		return nil, failures[0]
	}
	fault.WarnSkipped(failures)
	if err != nil {
		return nil, err
	}
	return slices.Concat(byPath...), nil
}

// withoutSubject is the answer for a path that gave no subject, for a cause or for want of faces.
func withoutSubject(path string, cause error) Identity {
	identity := Identity{Source: path, Outcome: NoFace}
	if cause == nil {
		return identity
	}
	identity.Cause = strings.TrimPrefix(cause.Error(), path+": ")
	identity.Outcome = Unreadable
	if outcome, isResult := OutcomeOf(cause); isResult {
		identity.Outcome = outcome
	}
	return identity
}
