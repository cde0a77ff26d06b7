package face

import (
	"cmp"
	"context"
	"errors"
	"image"
	"image/draw"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
)

// Subject is one face of a photo, one track of a video, or a folder of one person's photos.
type Subject struct {
	Embedding []float32   `json:"-"` // of unit length
	Source    string      `json:"path,omitempty"`
	Box       *Box        `json:"box,omitempty"`     // of a detected face, or at the start of a track
	Seconds   *[2]float64 `json:"seconds,omitempty"` // when a track starts and ends
	Frames    int         `json:"frames"`
	Among     int         `json:"among,omitempty"` // how many faces or tracks it was the main one of, if several
	Skipped   []error     `json:"-"`               // the files of a folder that gave no face

	prominence float64
}

// accept checks a caller's image, and moves a sub-image to the origin.
func accept(ctx context.Context, photo image.Image) (image.Image, error) {
	if photo == nil || photo.Bounds().Empty() || photo.Bounds().Dx() > data.MaxPixels/photo.Bounds().Dy() {
		return nil, errors.New("the image is empty, or past the limit on pixels")
	}
	if bounds := photo.Bounds(); bounds.Min != (image.Point{}) {
		moved := image.NewRGBA(bounds.Sub(bounds.Min))
		draw.Draw(moved, moved.Rect, photo, bounds.Min, draw.Src)
		photo = moved
	}
	return photo, ctx.Err()
}

// Decode reads a JPEG, PNG, WebP, HEIC, BMP, TIFF, GIF or PGM/PPM image. Unlike image.Decode, it honours EXIF orientation.
func Decode(content []byte) (image.Image, error) { return data.Decode(content) }

// Embed gives the vector of an image's main face. It fails with ErrNoFace or ErrSeveralFaces if there is none.
func (r *Recognizer) Embed(ctx context.Context, photo image.Image) (Subject, error) {
	subjects, err := r.embedImage(ctx, photo, false)
	if err != nil {
		return Subject{}, err
	}
	return subjects[0], nil
}

// EmbedAll gives a vector for each face of an image, the most prominent first.
func (r *Recognizer) EmbedAll(ctx context.Context, photo image.Image) ([]Subject, error) {
	return r.embedImage(ctx, photo, true)
}

func (r *Recognizer) embedImage(ctx context.Context, photo image.Image, all bool) (subjects []Subject, err error) {
	if photo, err = accept(ctx, photo); err != nil {
		return nil, err
	}
	if r.loader.IsCrop(photo) {
		return r.embedFaces(ctx, []*data.Face{r.loader.Ready(photo)}, make([]Subject, 1))
	}
	found, err := r.detector.Find(photo, data.Search{All: all, Steady: true})
	among := 0
	if err == nil && !all {
		var main data.Detection
		if main, err = data.Dominant(found, photo.Bounds()); len(found) > 1 {
			among = len(found)
		}
		found = []data.Detection{main}
	}
	if err != nil {
		return nil, err
	}
	faces := make([]*data.Face, len(found))
	for i, d := range found {
		faces[i], subjects = data.DetectedFace(photo, d, r.model.Input), append(subjects, Subject{Box: &d.Box, Among: among})
	}
	return r.embedFaces(ctx, faces, subjects)
}

func (r *Recognizer) embedFaces(ctx context.Context, faces []*data.Face, subjects []Subject) ([]Subject, error) {
	crops := make([][]byte, len(faces))
	for i, face := range faces {
		crops[i] = make([]byte, r.model.Input.Bytes())
		face.Render(data.View{}, crops[i])
	}
	features, err := r.batcher.features(ctx, crops)
	for i := 0; err == nil && i < len(subjects); i++ {
		subjects[i].Frames = 1
		subjects[i].Embedding, err = r.pool(ctx, features[i:i+1])
	}
	if err != nil {
		return nil, err
	}
	return subjects, nil
}

func (r *Recognizer) pool(ctx context.Context, frames [][]float32) (_ []float32, err error) {
	if len(frames) == 1 && r.model.Aggregator.Traits().MinFrames == 1 {
		return model.Unit(frames[0]), nil
	}
	var pooled []model.Pooled
	failure := r.batcher.do(ctx, func() { pooled, err = r.model.Pool([][][]float32{frames}) })
	if err := cmp.Or(failure, err); err != nil {
		return nil, err
	}
	return pooled[0].Vector, pooled[0].Err
}
