package data

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gen2brain/heic"
	"github.com/jsummers/gobmp"
	"github.com/kovidgoyal/imaging"
	"golang.org/x/image/riff"
)

// Limits on one image. A 200-megapixel phone photo is within them.
const (
	MaxPixels     = 250_000_000
	MaxSide       = 65_535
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

// WithPicture lends use the upright picture, and the bytes that it came from. It waits until the process's budget
// for decoding has room, and gives that back when use returns. So use must keep neither, and must not wait for
// another photo of more than 512×512 pixels or for a video. Errors lack the path.
func (p Photo) WithPicture(use func(picture image.Image, content []byte) error) error {
	return encodedBytes.spend(context.Background(), p.fileSize(), func() error {
		content, err := p.Bytes()
		if err != nil {
			return err
		}
		size, err := measure(content)
		if err != nil {
			return err
		}
		return decodedPixels.spend(context.Background(), int64(size.Width*size.Height), func() error {
			picture, err := decode(content, size)
			if err != nil {
				return err
			}
			return use(picture, content)
		})
	})
}

// fileSize is 0 for a photo that is not a file of its own, or that Bytes will refuse.
func (p Photo) fileSize() int64 {
	if p.Content != nil || p.IsPacked() {
		return 0
	}
	info, err := os.Stat(p.Path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Decode returns the upright picture to keep, outside the budget. Work on many photos at once needs WithPicture.
func (p Photo) Decode() (kept image.Image, err error) {
	err = p.WithPicture(func(picture image.Image, _ []byte) error {
		kept = picture
		return nil
	})
	return kept, err
}

// Decode reads an image of any supported format, by its content, and turns it upright.
func Decode(content []byte) (image.Image, error) {
	if len(content) == 0 {
		return nil, errEmpty
	}
	return Photo{Content: content}.Decode()
}

var errEmpty = errors.New("the file is empty")

// asDamage turns a decoder's panic into an error: one odd file must not end a run.
func asDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the image is damaged: %v", cause)
	}
}

func measure(content []byte) (header image.Config, err error) {
	defer asDamage(&err)
	if len(content) == 0 {
		return header, errEmpty
	}
	decodeHeader, _ := decoderFor(content)
	header, err = decodeHeader(bytes.NewReader(content))
	if errors.Is(err, image.ErrFormat) {
		return header, errors.New("it is not a JPEG, PNG, WebP, HEIC, BMP, TIFF, GIF or PGM/PPM image")
	} else if err != nil {
		return header, fmt.Errorf("the image is damaged: %w", err)
	}
	if min(header.Width, header.Height) < 1 || max(header.Width, header.Height) > MaxSide || header.Width*header.Height > MaxPixels {
		return header, fmt.Errorf("it has %d×%d pixels, and the limit is %d million, and %d on a side", header.Width, header.Height, MaxPixels/1_000_000, MaxSide)
	}
	return header, nil
}

func decode(content []byte, header image.Config) (decoded image.Image, err error) {
	defer asDamage(&err)
	if quick := decodeQuickly(content, header); quick != nil {
		return quick, nil
	}
	_, decodeAll := decoderFor(content)
	if decoded, err = decodeAll(bytes.NewReader(withSpacedBits(content))); err != nil {
		return nil, fmt.Errorf("the image is damaged: %w", err)
	}
	decoded.At(decoded.Bounds().Max.X-1, decoded.Bounds().Max.Y-1) // panics here, not later, if a decoder left pixels out
	return decoded, nil
}

var plainBitmapHeader = regexp.MustCompile(`^P1(?:(?:\s|#.*)+\d+){2}`)

// withSpacedBits puts spaces between a plain PBM's digits: the format allows none, and the library needs them.
func withSpacedBits(content []byte) []byte {
	header := plainBitmapHeader.Find(content)
	if header == nil {
		return content
	}
	return slices.Concat(header, []byte(strings.NewReplacer("0", " 0", "1", " 1").Replace(string(content[len(header):]))), []byte("\n"))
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
		if err == nil && has(8, "WEBP") && isLossyWebP(content) {
			decoded = imaging.AdjustFunc(decoded, toFullRange)
		}
		return decoded, err
	}
}

func isLossyWebP(content []byte) bool {
	_, chunks, err := riff.NewReader(bytes.NewReader(content))
	for id := (riff.FourCC{}); err == nil; id, _, _, err = chunks.Next() {
		if string(id[:]) == "VP8 " {
			return true
		}
	}
	return false
}

// toFullRange undoes the pallor of Go's WebP decoder, which takes video levels (16–235) for JPEG's (0–255).
func toFullRange(c color.NRGBA) color.NRGBA {
	luma := 0.299*float64(c.R) + 0.587*float64(c.G) + 0.114*float64(c.B)
	stretch := func(level uint8) uint8 { return toLevel((luma-16)*255/219 + (float64(level)-luma)*255/224) }
	return color.NRGBA{stretch(c.R), stretch(c.G), stretch(c.B), c.A}
}

// ToImage wraps interleaved RGB bytes.
func ToImage(pixels []byte, width, height int) image.Image {
	return &imaging.NRGB{Pix: pixels, Stride: 3 * width, Rect: image.Rect(0, 0, width, height)}
}
