package codec

import (
	"bytes"
	"encoding/binary"
	"image"

	"github.com/kovidgoyal/imaging"
)

// orientation is a value of the EXIF tag, from 1 to 8. Any other leaves a picture as it is stored.
type orientation int

const asStored orientation = 1

var uprightBy = map[orientation]func(image.Image) image.Image{
	2: imaging.FlipH, 3: imaging.Rotate180, 4: imaging.FlipV, 5: imaging.Transpose, 6: imaging.Rotate270, 7: imaging.Transverse, 8: imaging.Rotate90,
}

func (o orientation) upright(stored image.Image) image.Image {
	if turn := uprightBy[o]; turn != nil {
		return turn(stored)
	}
	return stored
}

func (o orientation) swapsSides() bool { return o >= 5 && o <= 8 }

const exifMark = "Exif\x00\x00"

func exifOrientation(exif []byte) orientation {
	const orientationTag = 274
	return orientation(tiffTag(bytes.TrimPrefix(exif, []byte(exifMark)), orientationTag))
}

// tiffTag reads a number from the first directory of a TIFF file or of EXIF data, or gives 0.
// It looks at nothing else, since editors often leave the other entries broken.
func tiffTag(tiff []byte, tag uint16) int {
	const headerSize, entrySize, byteType, longType = 8, 12, 1, 4
	if len(tiff) < headerSize {
		return 0
	}
	var order binary.ByteOrder = binary.LittleEndian
	if HasAt(tiff, 0, "MM") {
		order = binary.BigEndian
	}
	directory := int(order.Uint32(tiff[4:]))
	if directory+2 > len(tiff) {
		return 0
	}
	entries := tiff[directory+2:]
	for i := range min(int(order.Uint16(tiff[directory:])), len(entries)/entrySize) {
		entry := entries[i*entrySize:]
		if order.Uint16(entry) != tag {
			continue
		}
		switch order.Uint16(entry[2:]) {
		case byteType:
			return int(entry[8])
		case longType:
			return int(order.Uint32(entry[8:]))
		default:
			return int(order.Uint16(entry[8:]))
		}
	}
	return 0
}
