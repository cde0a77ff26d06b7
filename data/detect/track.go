package detect

import (
	"bytes"
	"cmp"
	"context"
	"image"
	"image/jpeg"
	"math"
	"math/cmplx"
	"slices"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/media"
)

// Track is one face through one shot of a video.
type Track struct {
	Number     int       // from 1, in the order of first appearance
	Frames     []Frame   // evenly spaced
	Start, End float64   // in seconds
	Box        align.Box // at the start
	Prominence float64   // summed over its frames

	last           align.Box
	lastFrame      int
	look, portrait thumbnail
	seen, keepEach int
}

// Frame is a face with some room around it, cut out of one frame of a video.
type Frame struct {
	Index     int // among the frames that were read
	JPEG      []byte
	Landmarks align.Landmarks // in the cut-out
}

// thumbnail is a tiny copy of a picture, to notice when it becomes another.
type thumbnail []byte

func thumbnailOf(picture image.Image) thumbnail {
	return imaging.AsRGBData8(imaging.Resize(picture, 8, 8, imaging.Box))
}

// portraitOf is an aligned thumbnail of a face, which stays the same wherever the camera moves it.
func portraitOf(frame image.Image, face align.Detection) thumbnail {
	size := config.Input{Width: 16, Height: 16}
	portrait := make(thumbnail, size.Bytes())
	align.DetectedFace(frame, face, size).Render(align.View{}, portrait)
	return portrait
}

func (t thumbnail) difference(u thumbnail) (mean float64) {
	for i := range t {
		mean += math.Abs(float64(t[i])-float64(u[i])) / float64(len(t))
	}
	return mean
}

// Mean changes, in levels of 0–255, that end tracks. They are low, as splitting a track is harmless and joining two people is not.
const cutChange, faceChange = 20, 24

// unchanged is the change of an aligned face below which it is the same one, whatever the rest of the frame does.
const unchanged = 10

type tracker struct {
	c      config.Video
	visit  func(Track) error
	active []*Track
	count  int
	scene  thumbnail
}

// Tracks calls visit for each track of a video as it ends. Its memory does not grow with the video's length.
func (d *Detector) Tracks(ctx context.Context, path string, c config.Video, visit func(Track) error) error {
	t := &tracker{c: c, visit: visit}
	err := media.Frames(ctx, path, c, func(index int, frame image.Image) error {
		found, err := d.Find(frame, Search{All: true, Steady: true, MaxSide: c.MaxSide})
		if err != nil {
			return err
		}
		return t.advance(index, frame, found)
	})
	if err != nil {
		return err
	}
	return t.end(func(*Track) bool { return true })
}

func (t *tracker) advance(index int, frame image.Image, found []align.Detection) error {
	scene := thumbnailOf(frame)
	isCut := t.scene != nil && scene.difference(t.scene) > cutChange
	t.scene = scene
	// A face may be hidden for a second.
	if err := t.end(func(track *Track) bool { return float64(index-track.lastFrame-1) > t.c.FPS }); err != nil {
		return err
	}
	for _, face := range found {
		look := thumbnailOf(imaging.Crop(frame, face.Around(0.8)))
		portrait := portraitOf(frame, face)
		var track *Track
		if !isCut {
			track = t.continuedBy(index, face, found, look)
		}
		if track == nil {
			track = t.movedByCamera(index, face, portrait)
		}
		if track == nil {
			t.count++
			track = &Track{Number: t.count, Start: float64(index) / t.c.FPS, Box: face.Box, keepEach: 1}
			t.active = append(t.active, track)
		}
		track.last = face.Box
		track.lastFrame = index
		track.End = float64(index) / t.c.FPS
		track.look = look
		track.portrait = portrait
		track.Prominence += face.Prominence(frame.Bounds())
		if err := t.keep(track, index, frame, face); err != nil {
			return err
		}
	}
	return t.end(func(track *Track) bool { return isCut && track.lastFrame != index })
}

// movedByCamera finds the track whose face this still is, unchanged and nearby. A pan changes a frame as much as a cut does.
func (t *tracker) movedByCamera(index int, face align.Detection, portrait thumbnail) *Track {
	for _, track := range t.active {
		isNear := cmplx.Abs(face.Centre()-track.last.Centre()) < 2*face.Side()
		if track.lastFrame == index-1 && isNear && portrait.difference(track.portrait) < unchanged {
			return track
		}
	}
	return nil
}

// continuedBy finds the track that a face overlaps most, if no other face overlaps it more and it still looks alike.
func (t *tracker) continuedBy(index int, face align.Detection, all []align.Detection, look thumbnail) *Track {
	if len(t.active) == 0 {
		return nil
	}
	best := slices.MaxFunc(t.active, func(a, b *Track) int { return cmp.Compare(a.last.Overlap(face.Box), b.last.Overlap(face.Box)) })
	overlap := best.last.Overlap(face.Box)
	if overlap < 0.2 || best.lastFrame == index || look.difference(best.look) > faceChange ||
		slices.ContainsFunc(all, func(other align.Detection) bool { return best.last.Overlap(other.Box) > overlap }) {
		return nil
	}
	return best
}

// keep stores every so many frames, and halves what it has whenever that is too much.
func (t *tracker) keep(track *Track, index int, frame image.Image, face align.Detection) error {
	const room, largestSide = 2, 160
	isKept := track.seen%track.keepEach == 0
	track.seen++
	if !isKept {
		return nil
	}
	cutOut, back := resized(frame, face.Around(room).Intersect(whole(frame)), min(1, largestSide/face.Side()))
	var content bytes.Buffer
	if err := jpeg.Encode(&content, cutOut, &jpeg.Options{Quality: 95}); err != nil {
		return err
	}
	track.Frames = append(track.Frames, Frame{Index: index, JPEG: content.Bytes(), Landmarks: face.Moved(back.Inverse()).Landmarks})
	if len(track.Frames) > t.c.MaxFrames {
		for i := 0; i < len(track.Frames); i += 2 {
			track.Frames[i/2] = track.Frames[i]
		}
		track.Frames = track.Frames[:(len(track.Frames)+1)/2]
		track.keepEach = 2 * track.keepEach
	}
	return nil
}

func (t *tracker) end(isOver func(*Track) bool) (err error) {
	t.active = slices.DeleteFunc(t.active, func(track *Track) bool {
		if err != nil || !isOver(track) {
			return false
		}
		err = t.visit(*track)
		return true
	})
	return err
}
