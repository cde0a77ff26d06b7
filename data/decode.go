package data

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"os"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/data/internal/codec"
	"github.com/gridface/gridface/data/internal/turbojpeg"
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
		encoded, err := codec.Open(content)
		if err != nil {
			return err
		}
		if err := checkSize(encoded.Size); err != nil {
			return err
		}
		return decodedPixels.spend(context.Background(), int64(encoded.Size.X*encoded.Size.Y), func() error {
			picture, err := encoded.Decode()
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
		return nil, codec.ErrEmpty
	}
	return Photo{Content: content}.Decode()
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
