package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"

	gojpeg "github.com/kovidgoyal/imaging/jpeg"

	"github.com/gridface/gridface/data/media/internal/turbojpeg"
)

// maxMissing is the share of a JPEG's picture that may be lost. In a face crop, that is less than what lies below the mouth.
const maxMissing = 0.15

const jpegMark = "\xff\xd8\xff"

type jpegHeader struct {
	size         image.Point
	turn         orientation
	isArithmetic bool // what such a file lacks decodes as noise, and so cannot be measured
}

// readJPEGHeader passes over stray bytes between segments, as libjpeg does.
func readJPEGHeader(content []byte) (header jpegHeader, err error) {
	const startOfScan, exifSegment, firstArithmeticFrame = 0xda, 0xe1, 0xc9
	for at := 2; at+4 <= len(content); {
		marker := content[at+1]
		if content[at] != 0xff || !startsSegment(marker) {
			at++
			continue
		}
		end := at + 2 + max(2, int(binary.BigEndian.Uint16(content[at+2:])))
		segment := content[at+4 : min(end, len(content))]
		switch {
		case marker == startOfScan:
			return header, nil
		case marker == exifSegment && HasAt(segment, 0, exifMark) && header.turn == 0:
			header.turn = exifOrientation(segment)
		case startsFrame(marker) && len(segment) >= 5:
			header.size = image.Pt(int(binary.BigEndian.Uint16(segment[3:])), int(binary.BigEndian.Uint16(segment[1:])))
			header.isArithmetic = marker >= firstArithmeticFrame
		}
		at = end
	}
	return header, errors.New("it ends before its picture starts")
}

// startsSegment is false for padding, and for the markers that have no length.
func startsSegment(marker byte) bool {
	return marker >= 0xc0 && marker < 0xd0 || marker >= 0xda && marker < 0xff
}

func startsFrame(marker byte) bool {
	return marker&0xf0 == 0xc0 && marker != 0xc4 && marker != 0xc8 && marker != 0xcc
}

func jpegSize(content []byte) (image.Point, error) {
	header, err := readJPEGHeader(content)
	return header.size, err
}

func decodeJPEG(content []byte) (image.Image, orientation, error) {
	header, err := readJPEGHeader(content)
	if err != nil {
		return nil, 0, err
	}
	// A download that broke off may be filled up with zeros, which would decode as noise.
	content = bytes.TrimRight(content, "\x00")
	if flawless := turbojpeg.Decode(content, header.size); flawless != nil {
		return flawless, header.turn, nil
	}
	// Go's decoder reads CMYK, and stands in where the library is absent.
	whole, err := gojpeg.Decode(bytes.NewReader(content))
	if err == nil {
		return whole, header.turn, nil
	}
	salvaged := turbojpeg.Salvage(content, header.size)
	if salvaged == nil || header.isArithmetic {
		return nil, 0, err
	}
	if missing := missingShare(salvaged); missing > maxMissing {
		return nil, 0, fmt.Errorf("%.0f%% of its picture is missing", 100*missing)
	}
	return salvaged, header.turn, nil
}

// Reduced decodes a flawless JPEG at 1/factor of its size, which is 1, 2, 4 or 8, and gives its full upright size.
// The picture is nil for any other file.
func (e Encoded) Reduced(factor int) (_ image.Image, full image.Point) {
	if !HasAt(e.content, 0, jpegMark) {
		return nil, full
	}
	header, err := readJPEGHeader(e.content)
	if err != nil {
		return nil, full
	}
	stored := turbojpeg.Decode(bytes.TrimRight(e.content, "\x00"), header.size.Add(image.Pt(factor-1, factor-1)).Div(factor))
	if stored == nil {
		return nil, full
	}
	// A last, partial block would shift the picture if it came first.
	whole := stored.SubImage(image.Rectangle{Max: header.size.Div(factor)})
	if whole.Bounds().Empty() {
		return nil, full
	}
	full = header.size
	if header.turn.swapsSides() {
		full = image.Pt(full.Y, full.X)
	}
	return header.turn.upright(whole), full
}

func missingShare(salvaged *image.NRGBA) float64 {
	missing := 0
	for at := 0; at < len(salvaged.Pix); at += 4 {
		if HasAt(salvaged.Pix, at, "\x80\x80\x80") || salvaged.Pix[at+3] == 0 {
			missing++
		}
	}
	return float64(missing) / float64(len(salvaged.Pix)/4)
}
