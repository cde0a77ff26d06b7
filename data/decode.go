package data

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"os"

	"github.com/kovidgoyal/imaging"
)

// Limits on one image. A 200-megapixel phone photo is within them.
const (
	MaxPixels     = 250_000_000
	MaxImageBytes = 1 << 30
)

// readImageFile returns errors without the path, which callers put first.
func readImageFile(path string) ([]byte, error) {
	var content []byte
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a plain file")
	case info.Size() > MaxImageBytes:
		err = fmt.Errorf("it is larger than the limit of %d MiB", MaxImageBytes>>20)
	default:
		content, err = os.ReadFile(path)
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return content, err
}

// Decode reads an image of any supported format, by its content, and turns it upright by its EXIF tag.
func Decode(content []byte) (decoded image.Image, err error) {
	defer func() { // one odd file must not end a run
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the image is damaged: %v", cause)
		}
	}()
	if len(content) == 0 {
		return nil, errors.New("the file is empty")
	}
	header, _, err := image.DecodeConfig(bytes.NewReader(content))
	if errors.Is(err, image.ErrFormat) {
		return nil, errors.New("it is not a JPEG, PNG, WebP, BMP, TIFF, GIF or PGM/PPM image")
	} else if err != nil {
		return nil, fmt.Errorf("the image is damaged: %w", err)
	}
	if header.Width < 1 || header.Height < 1 || header.Width > MaxPixels/header.Height {
		return nil, fmt.Errorf("it has %d×%d pixels, and the limit is %d million", header.Width, header.Height, MaxPixels/1_000_000)
	}
	// Colour profiles are ignored, as they were when the field's models were trained.
	decoded, err = imaging.Decode(bytes.NewReader(content), imaging.Backends(imaging.GO_IMAGE), imaging.ColorSpace(imaging.NO_CHANGE_OF_COLORSPACE))
	if err != nil {
		return nil, fmt.Errorf("the image is damaged: %w", err)
	}
	return decoded, nil
}

// ToImage wraps interleaved RGB bytes.
func ToImage(pixels []byte, width, height int) image.Image {
	return &imaging.NRGB{Pix: pixels, Stride: 3 * width, Rect: image.Rect(0, 0, width, height)}
}
