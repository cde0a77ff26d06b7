package gridface

import (
	"math"
	"math/cmplx"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/internal/testkit"
)

// seenAt projects the mean head's landmarks after a turn about the vertical axis.
func seenAt(degrees float64, into align.Similarity) *align.Landmarks {
	var landmarks align.Landmarks
	for i, z := range align.ArcFaceTemplate {
		turned := complex(real(z)-headMiddle, landmarkDepths[i]) * cmplx.Rect(1, -degrees*math.Pi/180)
		landmarks[i] = into.Apply(complex(real(turned), imag(z)))
	}
	return &landmarks
}

func TestPoseTargets(t *testing.T) {
	crop := config.Input{Width: 64, Height: 64}
	testkit.Property(t, func(t *rapid.T) {
		degrees := 3 * float64(rapid.IntRange(-28, 28).Draw(t, "yaw"))
		into := align.Similarity{Scale: cmplx.Rect(rapid.Float64Range(0.5, 4).Draw(t, "zoom"), rapid.Float64Range(-1, 1).Draw(t, "roll")), Shift: 300 + 200i}
		landmarks := seenAt(degrees, into)
		testkit.Near(t, []float64{fitPose(*landmarks).sin}, []float64{math.Sin(degrees * math.Pi / 180)}, 1e-9)

		// A mirrored view is a head that is turned the other way, but for the template's slight Asymmetry.
		mirror := UndoTargets(landmarks, align.View{Mirror: true}, crop, 8, 1)
		testkit.Near(t, mirror, UndoTargets(seenAt(-degrees, into), align.View{}, crop, 8, 1), 0.03)
		testkit.Near(t, UndoTargets(seenAt(0, into), align.View{}, crop, 8, 1), UndoTargets(landmarks, align.View{}, crop, 8, 0), 1e-5)
		if math.Abs(degrees) > 50 { // both halves read the near one
			p := fitPose(*landmarks)
			testkit.Near(t, []float64{cmplx.Abs(p.locate(headMiddle-20+60i) - p.locate(headMiddle+20+60i))}, []float64{0}, 1e-9)
		}
	})
}
