package media

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"os"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/media/internal/ffmpeg"
	"github.com/gridface/gridface/data/media/internal/turbojpeg"
	"github.com/gridface/gridface/internal/atomicfile"
)

// EncodeJPEG keeps a face well enough for recognition.
func EncodeJPEG(picture *image.NRGBA) ([]byte, error) {
	const quality = 95
	if content := turbojpeg.Encode(picture, quality); content != nil {
		return content, nil
	}
	var content bytes.Buffer
	err := jpeg.Encode(&content, picture, &jpeg.Options{Quality: quality})
	return content.Bytes(), err
}

// WriteJPEG saves a picture atomically and privately.
func WriteJPEG(path string, picture image.Image) error {
	content, err := EncodeJPEG(imaging.AsNRGBA(picture))
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, content)
}

// Redraw writes a video again as MP4, with its sound, and with each frame as draw makes it.
func Redraw(ctx context.Context, path string, c config.Video, out *os.File, draw func(seconds float64, frame image.Image) (image.Image, error)) error {
	c.FPS = 25
	return ffmpeg.Encode(ctx, c.FFmpeg, path, c.FPS, out, func(w io.Writer) error {
		return Frames(ctx, path, c, func(index int, frame image.Image) error {
			drawn, err := draw(float64(index)/c.FPS, frame)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintf(w, frameHeader, drawn.Bounds().Dx(), drawn.Bounds().Dy()); err != nil {
				return err
			}
			_, err = w.Write(imaging.AsRGBData8(drawn))
			return err
		})
	})
}
