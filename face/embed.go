package face

import (
	"context"
	"errors"
	"image"
	"image/draw"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/data/track"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/fault"
)

// Subject is one face of a photo, one person of a video, or a folder of one person's photos.
// Its JSON leaves the vector out. To compare a subject later, store its Embedding and its Margin.
type Subject struct {
	Embedding []float32    `json:"-"`               // of unit length; nil if the face is too poor to judge
	Margin    float64      `json:"margin"`          // raises the threshold for a flawed face or a set; 0 for one good photo
	Cause     string       `json:"cause,omitempty"` // why there is no Embedding
	Source    string       `json:"path,omitempty"`
	Box       *Box         `json:"box,omitempty"`     // of a detected face, or at the start of a track
	Seconds   *[2]float64  `json:"seconds,omitempty"` // when a video first and last shows the person
	Times     [][2]float64 `json:"times,omitempty"`   // each start and end of their being in sight
	Sightings []Sighting   `json:"-"`                 // where they are in each frame that was looked at
	Frames    int          `json:"frames"`
	Among     int          `json:"among,omitempty"` // how many faces or tracks it was the main one of, if several
	Skipped   []error      `json:"-"`               // the files of a folder that gave no face, or too poor a one
}

// Sighting is where a face is at one time of a video.
type Sighting = track.Sighting

func subjectsOf(found []embed.Subject, source string) (subjects []Subject) {
	for _, one := range found {
		subject := Subject{
			Embedding: one.Vector, Margin: one.Evidence().Margin, Source: source, Box: one.Box, Times: one.Times, Sightings: one.Sightings,
			Frames: len(one.Used), Among: one.Among, Skipped: one.Skipped,
		}
		if times := one.Times; times != nil {
			subject.Seconds = &[2]float64{times[0][0], times[len(times)-1][1]}
		}
		if one.Err != nil {
			subject.Cause = one.Err.Error()
		}
		subjects = append(subjects, subject)
	}
	return subjects
}

// accept checks a caller's image, and moves a sub-image to the origin.
func accept(ctx context.Context, photo image.Image) (image.Image, error) {
	if photo == nil || photo.Bounds().Empty() {
		return nil, errors.New("the image is empty")
	}
	bounds := photo.Bounds()
	if max(bounds.Dx(), bounds.Dy()) > media.MaxSide || bounds.Dx()*bounds.Dy() > media.MaxPixels {
		return nil, errors.New("the image is past the limit on pixels")
	}
	if bounds.Min != (image.Point{}) {
		moved := image.NewRGBA(bounds.Sub(bounds.Min))
		draw.Draw(moved, moved.Rect, photo, bounds.Min, draw.Src)
		photo = moved
	}
	return photo, ctx.Err()
}

// Decode reads a JPEG, PNG, WebP, HEIC, AVIF, JPEG XL, BMP, TIFF, GIF or PNM image.
// Unlike image.Decode, it honours EXIF orientation.
func Decode(content []byte) (image.Image, error) { return media.Decode(content) }

// Embed gives the vector of an image's main face. It fails with ErrNoFace, ErrSeveralFaces or ErrPoorFace if there is none.
func (r *Recognizer) Embed(ctx context.Context, photo image.Image) (Subject, error) {
	found, err := r.inImage(ctx, photo, false)
	if err != nil {
		return Subject{}, err
	}
	return subjectsOf(found, "")[0], found[0].Err
}

// EmbedAll gives a subject for each face of an image, the most prominent first. A poor one has a Cause, and no vector.
func (r *Recognizer) EmbedAll(ctx context.Context, photo image.Image) ([]Subject, error) {
	found, err := r.inImage(ctx, photo, true)
	if err != nil {
		return nil, err
	}
	return subjectsOf(found, ""), nil
}

func (r *Recognizer) inImage(ctx context.Context, photo image.Image, all bool) ([]embed.Subject, error) {
	photo, err := accept(ctx, photo)
	if err != nil {
		return nil, err
	}
	return r.judge.InPicture(ctx, photo, all)
}

// EmbedFile is Embed for a photo, a video's main track, or a folder of one person's files.
// A folder leaves out its poor faces, and fails with ErrMixed if it shows several people.
func (r *Recognizer) EmbedFile(ctx context.Context, path string) (Subject, error) {
	found, err := r.inFile(ctx, path, false)
	if err != nil {
		return Subject{}, err
	}
	return subjectsOf(found, path)[0], naming(path, found[0].Err)
}

// EmbedAllInFile is EmbedAll for the faces of a photo or the people of a video. A folder gives one subject.
func (r *Recognizer) EmbedAllInFile(ctx context.Context, path string) ([]Subject, error) {
	found, err := r.inFile(ctx, path, true)
	if err != nil {
		return nil, err
	}
	return subjectsOf(found, path), nil
}

func (r *Recognizer) inFile(ctx context.Context, path string, all bool) ([]embed.Subject, error) {
	sets, err := data.FindInputs([]string{path}, true, r.landmarks)
	if err != nil {
		return nil, err
	}
	found, err := r.judge.InFiles(ctx, sets[0], all)
	return found, naming(path, err)
}

// naming puts a path before an error that is its fault.
func naming(path string, err error) error {
	if err == nil || fault.IsFatal(err) {
		return err
	}
	return fault.Unreadable{Path: path, Cause: err}
}
