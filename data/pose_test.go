package data

import (
	"math"
	"math/cmplx"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/testkit"
)

// seenAt projects the mean head's landmarks after a turn about the vertical axis.
func seenAt(degrees float64, into Similarity) *Landmarks {
	var landmarks Landmarks
	for i, z := range arcFaceTemplate {
		turned := complex(real(z)-headMiddle, landmarkDepths[i]) * cmplx.Rect(1, -degrees*math.Pi/180)
		landmarks[i] = into.Apply(complex(real(turned), imag(z)))
	}
	return &landmarks
}

func TestPoseTargets(t *testing.T) {
	crop := config.Input{Width: 64, Height: 64}
	testkit.Property(t, func(t *rapid.T) {
		degrees := 3 * float64(rapid.IntRange(-28, 28).Draw(t, "yaw"))
		into := Similarity{cmplx.Rect(rapid.Float64Range(0.5, 4).Draw(t, "zoom"), rapid.Float64Range(-1, 1).Draw(t, "roll")), 300 + 200i}
		photo := &Photo{Landmarks: seenAt(degrees, into)}
		testkit.Near(t, []float64{fitPose(*photo.Landmarks).sin}, []float64{math.Sin(degrees * math.Pi / 180)}, 1e-9)

		// A mirrored view is a head that is turned the other way, but for the template's slight asymmetry.
		mirror := Shot{photo, View{Mirror: true}}.UndoTargets(crop, 8, 1)
		testkit.Near(t, mirror, Shot{Photo: &Photo{Landmarks: seenAt(-degrees, into)}}.UndoTargets(crop, 8, 1), 0.03)
		testkit.Near(t, Shot{Photo: &Photo{Landmarks: seenAt(0, into)}}.UndoTargets(crop, 8, 1), Shot{Photo: photo}.UndoTargets(crop, 8, 0), 1e-5)
		if math.Abs(degrees) > 50 { // both halves read the near one
			p := fitPose(*photo.Landmarks)
			testkit.Near(t, []float64{cmplx.Abs(p.locate(headMiddle-20+60i) - p.locate(headMiddle+20+60i))}, []float64{0}, 1e-9)
		}
	})
}
