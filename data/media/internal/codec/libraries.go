package codec

import (
	"bytes"
	"image"
	"image/gif"
	"image/png"

	"github.com/jsummers/gobmp"
	"github.com/kovidgoyal/imaging"
	"github.com/kovidgoyal/imaging/prism/meta/pngmeta"

	"github.com/gridface/gridface/data/media/internal/libjxl"
)

// The formats that one library reads whole. Of an animation, only the first frame is decoded.

func pngSize(content []byte) (image.Point, error) { return sizeBy(png.DecodeConfig, content) }

func decodePNG(content []byte) (image.Image, orientation, error) {
	stored, err := png.Decode(bytes.NewReader(content))
	if err != nil {
		return nil, 0, err
	}
	turn := asStored
	if metadata, err := pngmeta.ExtractMetadata(bytes.NewReader(content)); err == nil {
		turn = exifOrientation(metadata.ExifData())
	}
	return withFullDepth(stored), turn, nil
}

func gifSize(content []byte) (image.Point, error) { return sizeBy(gif.DecodeConfig, content) }

func decodeGIF(content []byte) (image.Image, orientation, error) {
	first, err := gif.Decode(bytes.NewReader(content))
	if err != nil {
		return nil, 0, err
	}
	return imaging.NormalizeOrigin(first), asStored, nil
}

// isBMP also checks the high bytes of the header's length, as two letters may start any text.
func isBMP(start []byte) bool { return HasAt(start, 0, "BM") && HasAt(start, 15, "\x00\x00\x00") }

func bmpSize(content []byte) (image.Point, error) { return sizeBy(gobmp.DecodeConfig, content) }

func decodeBMP(content []byte) (image.Image, orientation, error) {
	stored, err := gobmp.Decode(bytes.NewReader(content))
	return stored, asStored, err
}

func jxlSize(content []byte) (image.Point, error) {
	if !libjxl.Installed() {
		return image.Point{}, missingLibrary{"JPEG XL", "libjxl"}
	}
	return libjxl.Size(content)
}

func decodeJXL(content []byte) (image.Image, orientation, error) {
	upright, err := libjxl.Decode(content)
	if err != nil {
		return nil, 0, err
	}
	return withFullDepth(upright), asStored, nil
}
