package codec

import (
	"encoding/binary"
	"image"
	"math/bits"
)

// withFullDepth brightens, in place, a 16-bit picture that uses only its low 8, 10, 12 or 14 bits.
// Machine-vision cameras save those, and they would be nearly black.
func withFullDepth(picture image.Image) image.Image {
	var samples []byte
	hasAlpha := true
	switch deep := picture.(type) {
	case *image.Gray16:
		samples = deep.Pix
		hasAlpha = false
	case *image.RGBA64:
		samples = deep.Pix
	case *image.NRGBA64:
		samples = deep.Pix
	}
	isColour := func(at int) bool { return !hasAlpha || at%8 != 6 }

	var used uint16
	for at := 0; at < len(samples); at += 2 {
		if isColour(at) {
			used |= binary.BigEndian.Uint16(samples[at:])
		}
	}
	spare := min(bits.LeadingZeros16(used)/2*2, 8)
	for at := 0; spare > 0 && at < len(samples); at += 2 {
		if isColour(at) {
			binary.BigEndian.PutUint16(samples[at:], binary.BigEndian.Uint16(samples[at:])<<spare)
		}
	}
	return picture
}
