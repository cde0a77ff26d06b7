package face

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"math"

	"github.com/gridface/gridface/gallery"
)

// Outcome is an answer, or the lack of one.
type Outcome string

// The outcomes.
const (
	Same         Outcome = "same"
	Different    Outcome = "different"
	Known        Outcome = "known"
	Unknown      Outcome = "unknown"
	Uncalibrated Outcome = "uncalibrated" // the model has no threshold, so there is only a score
)

// Verdict says whether two subjects are one person.
type Verdict struct {
	Outcome   Outcome `json:"verdict"`
	Score     float64 `json:"score"` // the cosine
	Threshold float64 `json:"threshold,omitempty"`
	FAR       float64 `json:"far,omitempty"` // the share of different people that pass the threshold
}

// Compare judges two subjects from this Recognizer. One without an embedding matches nobody.
func (r *Recognizer) Compare(a, b Subject) Verdict {
	verdict := Verdict{Outcome: Uncalibrated, Score: math.NaN()}
	if len(a.Embedding) == r.model.Size() && len(b.Embedding) == r.model.Size() {
		verdict.Score = 0
		for i, value := range a.Embedding {
			verdict.Score += float64(value) * float64(b.Embedding[i])
		}
	}
	if t := r.Threshold(); t != nil {
		if verdict.Outcome, verdict.Threshold, verdict.FAR = Different, t.Score, t.FAR; verdict.Score >= t.Score {
			verdict.Outcome = Same
		}
	}
	return verdict
}

// Verify compares the main faces of two images.
func (r *Recognizer) Verify(ctx context.Context, a, b image.Image) (Verdict, error) {
	first, err := r.Embed(ctx, a)
	if err != nil {
		return Verdict{}, fmt.Errorf("the first image: %w", err)
	}
	second, err := r.Embed(ctx, b)
	if err != nil {
		return Verdict{}, fmt.Errorf("the second image: %w", err)
	}
	return r.Compare(first, second), nil
}

// OpenGallery opens a gallery of this model's, and makes it if it does not exist.
func (r *Recognizer) OpenGallery(path string) (*gallery.Gallery, error) {
	identity, err := r.identity()
	if err != nil {
		return nil, err
	}
	return gallery.OpenOrCreate(path, identity)
}

// Enrol adds subjects to a gallery under a name: all of them, or none.
func (r *Recognizer) Enrol(ctx context.Context, g *gallery.Gallery, name string, subjects ...Subject) error {
	identity, err := r.identity()
	if err != nil {
		return err
	}
	vectors := make([][]float32, len(subjects))
	for i, subject := range subjects {
		if vectors[i] = subject.Embedding; len(vectors[i]) != r.model.Size() {
			return fmt.Errorf("subject %d has %d values, not this model's %d", i+1, len(vectors[i]), r.model.Size())
		}
	}
	return g.Add(ctx, identity, name, vectors...)
}

// Query tunes a search. Zero values mean 3 matches and an FPIR of 0.01.
type Query struct {
	Matches int     // how many people to list
	FPIR    float64 // the share of strangers that may be taken for someone, whatever the gallery's size
}

// Identity is the answer for one subject.
type Identity struct {
	Subject
	Outcome      Outcome         `json:"result"`
	Name         string          `json:"name,omitempty"` // only if Known
	Matches      []gallery.Match `json:"matches"`
	Threshold    float64         `json:"threshold,omitempty"`
	Extrapolated bool            `json:"threshold_extrapolated,omitempty"` // the calibration had too few pairs for a gallery this large
}

// Search looks a subject up in a gallery.
func (r *Recognizer) Search(ctx context.Context, g *gallery.Gallery, subject Subject, query Query) (Identity, error) {
	result := Identity{Subject: subject, Outcome: Uncalibrated}
	if !(query.FPIR >= 0 && query.FPIR < 1) {
		return result, fmt.Errorf("the FPIR is %g, and must be a fraction between 0 and 1", query.FPIR)
	}
	identity, err := r.identity()
	if err != nil {
		return result, err
	}
	var searched int
	if result.Matches, searched, err = g.Search(ctx, identity, subject.Embedding, cmp.Or(query.Matches, 3)); err != nil || r.Threshold() == nil {
		return result, err
	}
	result.Threshold, result.Extrapolated = r.Threshold().ForSearch(searched, cmp.Or(query.FPIR, 0.01))
	if result.Outcome = Unknown; searched > 0 && float64(result.Matches[0].Score) >= result.Threshold {
		result.Outcome, result.Name = Known, result.Matches[0].Name
	}
	return result, nil
}

// Identify looks up every face of an image. One without faces gives none.
func (r *Recognizer) Identify(ctx context.Context, g *gallery.Gallery, photo image.Image, query Query) ([]Identity, error) {
	subjects, err := r.EmbedAll(ctx, photo)
	identities := make([]Identity, len(subjects))
	for i := 0; err == nil && i < len(subjects); i++ {
		identities[i], err = r.Search(ctx, g, subjects[i], query)
	}
	if err != nil {
		return nil, err
	}
	return identities, nil
}
