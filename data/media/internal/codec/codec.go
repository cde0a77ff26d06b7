// Package codec turns the bytes of an image file into an upright picture. Formats are told by content.
// Colour profiles are ignored, as they were when the field's models were trained.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"
	"strings"
)

// format is one kind of image file.
type format struct {
	matches func(start []byte) bool
	size    func(content []byte) (image.Point, error)
	decode  func(content []byte) (stored image.Image, turn orientation, err error)
}

var formats = []format{
	{startsWith(jpegMark), jpegSize, decodeJPEG},
	{startsWith("\x89PNG"), pngSize, decodePNG},
	{isWebP, webpSize, decodeWebP},
	{startsWith("GIF87a", "GIF89a"), gifSize, decodeGIF},
	{isBMP, bmpSize, decodeBMP},
	{startsWith("II*\x00", "MM\x00*", "II+\x00", "MM\x00+"), tiffSize, decodeTIFF},
	{isPNM, pnmSize, decodePNM},
	{hasBrand("avif", "avis"), avifSize, decodeAVIF}, // before HEIC, with which it shares mif1
	{hasBrand("heic", "heix", "mif1"), heicSize, decodeHEIC},
	{startsWith("\xff\x0a", "\x00\x00\x00\x0cJXL "), jxlSize, decodeJXL},
}

func startsWith(marks ...string) func([]byte) bool {
	return func(start []byte) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return HasAt(start, 0, mark) })
	}
}

// HasAt reports whether content holds mark at an offset.
func HasAt(content []byte, offset int, mark string) bool {
	return offset+len(mark) <= len(content) && string(content[offset:offset+len(mark)]) == mark
}

func formatOf(start []byte) *format {
	for i := range formats {
		if formats[i].matches(start) {
			return &formats[i]
		}
	}
	return nil
}

// IsImage reports whether a file that starts so is of a format that Open knows.
func IsImage(start []byte) bool { return formatOf(start) != nil }

var errEmpty = errors.New("the file is empty")

// Encoded is an image of which only the header has been read.
type Encoded struct {
	Size    image.Point // its sides may be swapped once it is upright
	content []byte
	format  *format
}

// Open reads an image's header.
func Open(content []byte) (encoded Encoded, err error) {
	if len(content) == 0 {
		return encoded, errEmpty
	}
	encoded = Encoded{content: content, format: formatOf(content)}
	if encoded.format == nil {
		return encoded, errors.New("it is not a JPEG, PNG, WebP, HEIC, AVIF, JPEG XL, TIFF, BMP, GIF or PNM image")
	}
	defer explain(&err)
	encoded.Size, err = encoded.format.size(content)
	return encoded, err
}

// Decode takes memory in proportion to Size, which the caller must have checked.
func (e Encoded) Decode() (picture image.Image, err error) {
	defer explain(&err)
	stored, turn, err := e.format.decode(e.content)
	if err != nil {
		return nil, err
	}
	stored.At(stored.Bounds().Max.X-1, stored.Bounds().Max.Y-1) // panics here, not later, if a decoder left pixels out
	return turn.upright(stored), nil
}

// missingLibrary is the one failure that is no fault of the file.
type missingLibrary struct{ kind, library string }

func (m missingLibrary) Error() string {
	return fmt.Sprintf("reading %s needs %s: install it from your system's packages", m.kind, m.library)
}

// explain words a decoder's error, or its panic: one odd file must not end a run.
func explain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if _, isMissing := errors.AsType[missingLibrary](*err); *err != nil && !isMissing {
		cause, _, _ := strings.Cut((*err).Error(), "\n") // some add a stack trace
		*err = errors.New("the image is damaged: " + cause)
	}
}

func sizeBy(readHeader func(io.Reader) (image.Config, error), content []byte) (image.Point, error) {
	header, err := readHeader(bytes.NewReader(content))
	return image.Pt(header.Width, header.Height), err
}
