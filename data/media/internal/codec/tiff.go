package codec

import (
	"bytes"
	"fmt"
	"image"

	"golang.org/x/image/tiff"

	"github.com/gridface/gridface/data/media/internal/libtiff"
)

// Go's decoder comes first, as it keeps 16 bits and is always there. libtiff reads the kinds that it lacks:
// JPEG and Zstandard compression, YCbCr, CMYK, Lab, separate planes and BigTIFF.

var errNoLibtiff = missingLibrary{"this kind of TIFF", "libtiff"}

func tiffSize(content []byte) (image.Point, error) {
	if size, err := sizeBy(tiff.DecodeConfig, content); err == nil {
		return size, nil
	}
	if !libtiff.Installed() {
		return image.Point{}, errNoLibtiff
	}
	return libtiff.Size(content)
}

func decodeTIFF(content []byte) (image.Image, orientation, error) {
	stored, err := tiff.Decode(bytes.NewReader(content))
	if err == nil {
		return withFullDepth(stored), exifOrientation(content), nil
	}
	if !libtiff.Installed() {
		return nil, 0, fmt.Errorf("%w; %w", err, errNoLibtiff)
	}
	size, err := tiffSize(content)
	if err != nil {
		return nil, 0, err
	}
	page, turn, err := libtiff.Decode(content, size)
	return page, orientation(turn), err
}
