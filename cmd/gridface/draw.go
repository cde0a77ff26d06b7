package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/data/track"
	"github.com/gridface/gridface/face"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/picture"
)

func checkDrawable(out string, files []data.Set) error {
	if out == "" {
		return nil
	}
	if len(files) == 1 && files[0].IsOneFile() {
		ending := map[bool]string{false: ".png", true: ".mp4"}[files[0].Photos[0].IsVideo()]
		if strings.EqualFold(filepath.Ext(out), ending) {
			return nil
		}
	}
	return errors.New("--draw takes one photo as the input and a name that ends with .png, or one video and a name that ends with .mp4")
}

func labelOf(id face.Identity, box face.Box) picture.Label {
	return picture.Label{Box: box, Text: cmp.Or(id.Name, string(id.Outcome)), Known: id.Outcome == face.Known}
}

func (a *app) draw(ctx context.Context, input data.Photo, identities []face.Identity, path string) error {
	if input.IsVideo() {
		return a.drawVideo(ctx, input, identities, path)
	}
	decoded, err := input.Decode()
	if err != nil {
		return fault.Unreadable{Path: input.Path, Cause: err}
	}
	whole := face.Box{Width: float64(decoded.Bounds().Dx()), Height: float64(decoded.Bounds().Dy())}
	var labels []picture.Label
	for _, id := range identities {
		labels = append(labels, labelOf(id, *cmp.Or(id.Box, &whole)))
	}
	drawn, err := picture.Labelled(decoded, labels)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return png.Encode(w, drawn) })
}

func (a *app) drawVideo(ctx context.Context, video data.Photo, identities []face.Identity, path string) error {
	if err := a.loadSettings(""); err != nil {
		return err
	}
	settings := a.settings.Video
	return atomicfile.WriteSeeking(path, func(file *os.File) error {
		return media.Redraw(ctx, video.Path, settings, file, func(seconds float64, frame image.Image) (image.Image, error) {
			var labels []picture.Label
			for i, id := range identities {
				if box, isInSight := track.BoxAt(id.Sightings, seconds, settings.FPS); isInSight {
					label := labelOf(id, box)
					label.Text = fmt.Sprintf("%d: %s", i+1, label.Text) // its row
					labels = append(labels, label)
				}
			}
			return picture.Labelled(frame, labels)
		})
	})
}
