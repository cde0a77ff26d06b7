package data

import (
	"bytes"
	"image"

	"github.com/kovidgoyal/imaging"
	"github.com/kovidgoyal/imaging/prism/meta/jpegmeta"
	"github.com/rwcarlsen/goexif/exif"

	"github.com/gridface/gridface/data/internal/turbojpeg"
)

// HasTurboJPEG reports whether JPEG is decoded by libjpeg-turbo, and not by Go's decoder.
func HasTurboJPEG() bool { return turbojpeg.Installed() }

var uprightBy = map[int]func(image.Image) image.Image{
	2: imaging.FlipH, 3: imaging.Rotate180, 4: imaging.FlipV, 5: imaging.Transpose, 6: imaging.Rotate270, 7: imaging.Transverse, 8: imaging.Rotate90,
}

// decodeQuickly is nil for all but a flawless JPEG, and leaves the rest to the decoders that say what is wrong.
func decodeQuickly(content []byte, header image.Config) image.Image {
	if !bytes.HasPrefix(content, []byte{0xff, 0xd8}) {
		return nil
	}
	decoded := turbojpeg.Decode(content, header.Width, header.Height)
	if decoded == nil {
		return nil
	}
	metadata, err := jpegmeta.ExtractMetadata(bytes.NewReader(content))
	if err != nil || metadata == nil {
		return nil
	}
	tags, err := metadata.Exif()
	if err != nil {
		return nil
	} else if tags == nil {
		return decoded
	}
	if tag, err := tags.Get(exif.Orientation); err == nil && tag.Count > 0 {
		if orientation, err := tag.Int(0); err == nil && uprightBy[orientation] != nil {
			return uprightBy[orientation](decoded)
		}
	}
	return decoded
}
