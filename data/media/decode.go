// Package media tells images and videos from other files, and decodes them within one budget of memory.
package media

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"os"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/data/media/internal/codec"
	"github.com/gridface/gridface/data/media/internal/turbojpeg"
)

// Limits on one image. A 200-megapixel phone photo is within them.
const (
	MaxPixels     = 250_000_000
	MaxSide       = 65_535
	MaxImageBytes = 1 << 30
)

// Use is lent an upright picture, and the bytes that it came from. It must keep neither, and must not wait for
// another picture of more than 512×512 pixels or for a video: the budget is held until it returns. It reads pixels through Reduced or Whole.
type Use func(picture image.Image, content []byte) error

// WithFile decodes a file for use, once the process's budget has room. Errors lack the path, which callers put first.
func WithFile(path string, use Use) error {
	var size int64
	if info, err := os.Stat(path); err == nil { // ReadFile reports the failure
		size = info.Size()
	}
	return encodedBytes.spend(context.Background(), size, func() error {
		content, err := ReadFile(path)
		if err != nil {
			return err
		}
		return WithContent(content, use)
	})
}

// WithContent is WithFile for an image of any supported format that is already in memory.
func WithContent(content []byte, use Use) error {
	encoded, err := codec.Open(content)
	if err != nil {
		return err
	}
	if err := checkSize(encoded.Size); err != nil {
		return err
	}
	return decodedPixels.spend(context.Background(), int64(encoded.Size.X*encoded.Size.Y), func() error {
		if large := newReducible(encoded); large != nil {
			return use(large, content)
		}
		picture, err := encoded.Decode()
		if err != nil {
			return err
		}
		return use(picture, content)
	})
}

// ReadFile reads an encoded image within the limit. Its errors lack the path.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, withoutPath(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a plain file")
	case info.Size() > MaxImageBytes:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxImageBytes>>20)
	}
	content, err := os.ReadFile(path)
	return content, withoutPath(err)
}

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// Decode returns the upright picture to keep, outside the budget.
func Decode(content []byte) (kept image.Image, err error) {
	err = WithContent(content, func(picture image.Image, _ []byte) error {
		kept = Whole(picture)
		return nil
	})
	return kept, err
}

func checkSize(size image.Point) error {
	if min(size.X, size.Y) < 1 || max(size.X, size.Y) > MaxSide || size.X*size.Y > MaxPixels {
		return fmt.Errorf("it has %d×%d pixels, and the limits are %d million in all and %d on a side", size.X, size.Y, MaxPixels/1_000_000, MaxSide)
	}
	return nil
}

// HasTurboJPEG reports whether JPEG is decoded by libjpeg-turbo, and not by Go's decoder.
func HasTurboJPEG() bool { return turbojpeg.Installed() }

// ToImage wraps interleaved RGB bytes.
func ToImage(pixels []byte, width, height int) image.Image {
	return &imaging.NRGB{Pix: pixels, Stride: 3 * width, Rect: image.Rect(0, 0, width, height)}
}
