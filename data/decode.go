package data

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/gen2brain/heic"
	"github.com/jsummers/gobmp"
	"github.com/kovidgoyal/imaging"
)

// Limits on one image. A 200-megapixel phone photo is within them.
const (
	MaxPixels     = 250_000_000
	MaxImageBytes = 1 << 30
)

// Bytes reads the encoded image. Its errors lack the path, which callers put first.
func (p Photo) Bytes() (content []byte, err error) {
	if p.Content != nil {
		return p.Content, nil
	} else if p.IsPacked() {
		return p.record.image()
	}
	info, err := os.Stat(p.Path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a plain file")
	case info.Size() > MaxImageBytes:
		err = fmt.Errorf("it is larger than the limit of %d MiB", MaxImageBytes>>20)
	default:
		content, err = os.ReadFile(p.Path)
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return content, err
}

// Decode reads the photo. Its errors lack the path.
func (p Photo) Decode() (image.Image, error) {
	content, err := p.Bytes()
	if err != nil {
		return nil, err
	}
	return Decode(content)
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
	decodeHeader, decode := decoderFor(content)
	header, err := decodeHeader(bytes.NewReader(content))
	if errors.Is(err, image.ErrFormat) {
		return nil, errors.New("it is not a JPEG, PNG, WebP, HEIC, BMP, TIFF, GIF or PGM/PPM image")
	} else if err != nil {
		return nil, fmt.Errorf("the image is damaged: %w", err)
	}
	if header.Width < 1 || header.Height < 1 || header.Width > MaxPixels/header.Height {
		return nil, fmt.Errorf("it has %d×%d pixels, and the limit is %d million", header.Width, header.Height, MaxPixels/1_000_000)
	}
	if decoded, err = decode(bytes.NewReader(content)); err != nil {
		return nil, fmt.Errorf("the image is damaged: %w", err)
	}
	return decoded, nil
}

// decoderFor picks a library by the first bytes: imaging, unless another reads more of that format.
func decoderFor(content []byte) (func(io.Reader) (image.Config, error), func(io.Reader) (image.Image, error)) {
	has := func(at int, marks ...string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return bytes.HasPrefix(content[min(at, len(content)):], []byte(mark)) })
	}
	switch {
	case has(0, "BM"):
		return gobmp.DecodeConfig, gobmp.Decode
	case has(4, "ftypheic", "ftypheix", "ftypmif1"):
		return heic.DecodeConfig, heic.Decode
	}
	header := func(r io.Reader) (image.Config, error) {
		size, _, err := image.DecodeConfig(r)
		return size, err
	}
	return header, func(r io.Reader) (image.Image, error) {
		// Colour profiles are ignored, as they were when the field's models were trained.
		decoded, err := imaging.Decode(r, imaging.Backends(imaging.GO_IMAGE), imaging.ColorSpace(imaging.NO_CHANGE_OF_COLORSPACE))
		return decoded, err
	}
}

// ToImage wraps interleaved RGB bytes.
func ToImage(pixels []byte, width, height int) image.Image {
	return &imaging.NRGB{Pix: pixels, Stride: 3 * width, Rect: image.Rect(0, 0, width, height)}
}
