package face

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"math"

	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/model"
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
	NoVerdict    Outcome = "no verdict"   // there is no score either, and a cause says why
)

// The outcomes for an input that has no one face to judge.
const (
	NoFace       Outcome = "no face"
	SeveralFaces Outcome = "several faces"
	Mixed        Outcome = "mixed people"
	Unreadable   Outcome = "unreadable"
)

// OutcomeOf names the errors that are results: ErrPoorFace, ErrMixed, ErrSeveralFaces and ErrNoFace.
func OutcomeOf(err error) (_ Outcome, isResult bool) {
	switch {
	case errors.Is(err, ErrPoorFace):
		return NoVerdict, true
	case errors.Is(err, ErrMixed):
		return Mixed, true
	case errors.Is(err, ErrSeveralFaces):
		return SeveralFaces, true
	case errors.Is(err, ErrNoFace):
		return NoFace, true
	}
	return "", false
}

// Verdict says whether two subjects are one person.
type Verdict struct {
	Outcome   Outcome `json:"verdict"`
	Cause     string  `json:"cause,omitempty"`     // of NoVerdict
	Score     float64 `json:"score"`               // the cosine
	Threshold float64 `json:"threshold,omitempty"` // the model's, raised by the subjects' margins
	FAR       float64 `json:"far,omitempty"`       // the share of different people that pass the threshold
}

// evidence fails for a subject that cannot be compared.
func (r *Recognizer) evidence(s Subject) (embed.Evidence, error) {
	const rounding = 0.02 // of a vector that was stored in fewer bits
	var err error
	switch size := r.judge.Model.Size(); {
	case len(s.Embedding) == 0:
		err = errors.New(cmp.Or(s.Cause, "it has no Embedding, which JSON leaves out"))
	case len(s.Embedding) != size:
		err = fmt.Errorf("it has %d values, not this model's %d", len(s.Embedding), size)
	case !(math.Abs(model.Length(s.Embedding)-1) < rounding):
		err = errors.New("its Embedding is not of unit length")
	case !(s.Margin >= 0):
		err = errors.New("its Margin is not a number from 0 up")
	}
	return embed.Evidence{Vector: s.Embedding, Margin: s.Margin}, err
}

// Compare judges two subjects from this Recognizer. One without a vector of its model gives NoVerdict.
func (r *Recognizer) Compare(a, b Subject) Verdict {
	first, err := r.evidence(a)
	if err != nil {
		return Verdict{Outcome: NoVerdict, Cause: "the first subject: " + err.Error()}
	}
	second, err := r.evidence(b)
	if err != nil {
		return Verdict{Outcome: NoVerdict, Cause: "the second subject: " + err.Error()}
	}
	score, threshold := r.judge.Compare(first, second)
	if r.Threshold() == nil {
		return Verdict{Outcome: Uncalibrated, Score: score}
	}
	verdict := Verdict{Outcome: Different, Score: score, Threshold: threshold, FAR: r.Threshold().FAR}
	if score >= threshold {
		verdict.Outcome = Same
	}
	return verdict
}

// Verify compares the main faces of two images. With an error, such as ErrPoorFace, the outcome is NoVerdict.
func (r *Recognizer) Verify(ctx context.Context, a, b image.Image) (Verdict, error) {
	first, err := r.Embed(ctx, a)
	if err != nil {
		return noVerdict(fmt.Errorf("the first image: %w", err))
	}
	second, err := r.Embed(ctx, b)
	if err != nil {
		return noVerdict(fmt.Errorf("the second image: %w", err))
	}
	return r.Compare(first, second), nil
}

func noVerdict(err error) (Verdict, error) {
	return Verdict{Outcome: NoVerdict, Cause: err.Error()}, err
}
