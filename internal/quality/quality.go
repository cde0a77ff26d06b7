// Package quality says how far a threshold holds for a face.
//
// Poor faces look alike to a model, whoever they show. So each flaw of a face adds to its margin, by which the
// threshold is raised, and a face with a grave flaw gets no verdict. The figures here were chosen on spoilt photos of
// LFW's DevTrain people, so that strangers pass no more often than on clean photos; docs/results.md tests them.
package quality

import (
	"errors"
	"fmt"
)

// ErrPoor means that a face gets no verdict. Errors that wrap it give the cause.
var ErrPoor = errors.New("the face is too poor to judge")

// Refusal is the error of a face that gets no verdict.
func Refusal(cause string) error { return fmt.Errorf("%w: %s", ErrPoor, cause) }

// Rating is what is known of one face. The zero value is that of a flawless one.
type Rating struct {
	Err error // why it gets no verdict, or nil

	flaws      float64 // their sum
	worst      float64
	worstCause string
}

// Margin is by how much the face raises a threshold; see model.Threshold.Raised.
func (r *Rating) Margin() float64 {
	const ordinary = 0.08 // the photos that set a threshold have such flaws too
	return 1.35 * max(r.flaws-ordinary, 0)
}

func (r *Rating) add(flaw float64, cause string) {
	const mostFlaws = 0.7 // past this, so few genuine pairs would pass that "different" would mean nothing
	r.flaws += max(flaw, 0)
	if flaw > r.worst {
		r.worst = flaw
		r.worstCause = cause
	}
	r.refuseIf(r.flaws > mostFlaws, r.worstCause)
}

// refuseIf keeps the first cause.
func (r *Rating) refuseIf(isGrave bool, cause string) {
	if isGrave && r.Err == nil {
		r.Err = Refusal(cause)
	}
}

// The causes.
const (
	small       = "it is too small"
	dark        = "it is too dark"
	overexposed = "it is overexposed"
	faint       = "it has too little contrast"
	blurred     = "it is blurred, or enlarged from too few pixels"
	smeared     = "it is blurred by motion"
	turnedAside = "it is turned too far aside"
	noisy       = "it is too noisy"
	covered     = "it is covered, or has lost its detail"
	masked      = "its mouth is covered"
	distorted   = "it is squeezed or stretched"
	cutOff      = "too much of the head is outside the picture"
	unclear     = "it hardly looks like a face"
	misplaced   = "it is not upright, or not where its landmarks or --aligned put it"
	featureless = "the model sees the picture's flaws more than the person"
)

// Rate judges a portrait by its pixels. The eyes' distance is in the pixels of the photo that it was cut from.
func Rate(portrait []byte, eyeDistance float64, modelHeight int) (r Rating) {
	const sharpEnough = 0.78
	m := measure(portrait)
	lowContrast := faint
	if m.brightness < 50 {
		lowContrast = dark
	}
	r.refuseIf(eyeDistance < 8, small)
	r.refuseIf(m.clipped > 0.6, overexposed)
	r.refuseIf(m.contrast < 6, lowContrast)
	r.refuseIf(m.sharpness < 0.52, blurred)
	r.refuseIf(m.sharpness < sharpEnough && m.evenness < 0.4, smeared)
	r.refuseIf(m.noise > 0.4, noisy)
	r.refuseIf(m.blankFace > 0.3, covered)

	// A smear in one direction misleads more than an even blur, and a model that takes few pixels sees less of either.
	smear := 1 + 3*max(0.8-m.evenness, 0)
	resolution := min(float64(modelHeight)/Side, 1)
	r.add(1.3*smear*resolution*resolution*(sharpEnough-m.sharpness), blurred)
	r.add(0.03*(15-m.contrast), lowContrast)
	r.add(0.8*(m.noise-0.12), noisy)
	r.add(min(0.8*(m.blankFace-0.05), 0.2), covered)
	r.add(min(2*(m.mouthTint-0.1), 0.25), masked)
	r.add(min(0.4*(m.blankPortrait-m.blankFace-0.25), 0.2), cutOff)
	return r
}

// AddDetector takes the detector's score for the face in the portrait, or 0 if it finds none there.
// The score falls with most kinds of damage, also those that no measure here is made for.
func (r *Rating) AddDetector(score float64, isMisplaced bool) {
	r.refuseIf(isMisplaced, misplaced)
	flaw := min(3*(0.912-score), 0.3)
	if score == 0 {
		flaw = 0.5
	}
	r.add(flaw, unclear)
}

// AddShape takes the likeness of a face's landmarks to the template, and the width of its box over the height.
// Two profiles are more alike than two faces from the front, and so are two faces in a picture of the wrong proportions.
func (r *Rating) AddShape(likeness, aspect float64) {
	const frontal = 0.975
	if likeness < frontal {
		r.add(min(4*(frontal-likeness), 0.25), turnedAside)
	}
	if likeness > frontal-0.01 { // a profile is narrow anyway
		r.add(min(6*max(0.71-aspect, aspect-0.92), 0.4), distorted)
	}
}

// AddModel takes how alike the model finds the face and its copies on their side and head, where 1 is a match at
// FAR 1e-3. Those copies show nobody and keep every flaw, so they score as a stranger with the same flaws would.
func (r *Rating) AddModel(sideways, upsideDown float64) {
	// A face that is itself upside down is unlike its copy, which is upright.
	likeness := max((sideways+upsideDown)/2, 0.8*sideways)
	r.add(0.8*(likeness-0.4), featureless)
}
