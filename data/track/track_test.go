package track

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/internal/testkit"
)

// seenIn is a face that moves ten pixels in each frame, at five frames a second.
func seenIn(frames ...int) (t Track) {
	for _, index := range frames {
		t.Frames = append(t.Frames, Frame{Index: index})
		t.Sightings = append(t.Sightings, Sighting{float64(index) / 5, align.Box{X: float64(10 * index), Width: 50, Height: 50}})
	}
	return t
}

func TestTimesAndBoxesBetweenSightings(t *testing.T) {
	sightings := seenIn(0, 1, 5, 20, 21).Sightings
	if got := Spans(sightings, 5); !reflect.DeepEqual(got, []Span{{0, 1}, {4, 4.2}}) {
		t.Errorf("got %v", got)
	}
	for seconds, want := range map[float64]float64{0.1: 5, 0.6: -1, 1.05: 50, 3: -1, 4.25: 210, 9: -1} {
		box, isInSight := BoxAt(sightings, seconds, 5)
		if isInSight != (want >= 0) || isInSight && box.X != want {
			t.Errorf("at %v s the box is %v", seconds, box)
		}
	}
}

func TestJoinedTracksKeepTheirOrderAndTheLimitOnFrames(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		frames := rapid.SliceOfNDistinct(rapid.IntRange(0, 200), 2, 60, rapid.ID).Draw(t, "frames")
		cut, most := rapid.IntRange(1, len(frames)-1).Draw(t, "cut"), rapid.IntRange(2, 20).Draw(t, "most")
		a, b := seenIn(slices.Sorted(slices.Values(frames[:cut]))...), seenIn(slices.Sorted(slices.Values(frames[cut:]))...)
		joined := a.Joined(b, most)
		if a.Meets(b) || !joined.Meets(b) || len(joined.Frames) > most || len(joined.Frames) < 2 ||
			!reflect.DeepEqual(joined.Sightings, seenIn(slices.Sorted(slices.Values(frames))...).Sightings) {
			t.Fatalf("got %+v", joined)
		}
	})
}

func TestHandsBeforeAFaceDoNotSplitItsTrack(t *testing.T) {
	c := testkit.Must(config.Load(config.Sources{Set: []string{testkit.Detector(t)}}))
	testkit.FFmpeg(t, "-version")
	tracker := Tracker{Detector: detect.New(c.Detector), Settings: c.Video}
	defer tracker.Detector.Close()
	for _, clip := range []string{"signer004/05632", "signer004/64283", "signer006/52317"} {
		tracks := 0
		testkit.OK(t, tracker.Follow(t.Context(), testkit.Data(t, "videos/wlasl/"+clip+".mp4"), func(Track) error {
			tracks++
			return nil
		}))
		if tracks != 1 {
			t.Errorf("%s has %d tracks", clip, tracks)
		}
	}
}
