package codec

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/kovidgoyal/imaging"
	"golang.org/x/image/webp"
)

func isWebP(start []byte) bool { return HasAt(start, 0, "RIFF") && HasAt(start, 8, "WEBP") }

func webpSize(content []byte) (image.Point, error) { return sizeBy(webp.DecodeConfig, content) }

const riffHeader, chunkHeader = 12, 8

// webpChunks returns each chunk with its header.
func webpChunks(content []byte) (chunks [][]byte) {
	for rest := content[riffHeader:]; len(rest) >= chunkHeader; {
		length := int(binary.LittleEndian.Uint32(rest[4:]))
		end := min(chunkHeader+length+length%2, len(rest))
		chunks = append(chunks, rest[:end])
		rest = rest[end:]
	}
	return chunks
}

// upToFirstFrame cuts an animation short, since the library would hold all of its frames.
func upToFirstFrame(content []byte, chunks [][]byte) []byte {
	first := slices.IndexFunc(chunks, startsWith("ANMF"))
	if first < 0 {
		return content
	}
	short := slices.Concat(content[:riffHeader], slices.Concat(chunks[:first+1]...))
	binary.LittleEndian.PutUint32(short[4:], uint32(len(short)-chunkHeader))
	return short
}

func decodeWebP(content []byte) (image.Image, orientation, error) {
	chunks := webpChunks(content)
	// The turning is left to us, as imaging refuses a picture for any flaw in its EXIF data.
	stored, err := imaging.Decode(bytes.NewReader(upToFirstFrame(content, chunks)),
		imaging.Backends(imaging.GO_IMAGE), imaging.ColorSpace(imaging.NO_CHANGE_OF_COLORSPACE), imaging.AutoOrientation(false))
	if err != nil {
		return nil, 0, err
	}
	if slices.ContainsFunc(chunks, startsWith("VP8 ")) {
		stored = imaging.AdjustFunc(stored, toFullRange)
	}
	if exif := slices.IndexFunc(chunks, startsWith("EXIF")); exif >= 0 {
		return stored, exifOrientation(chunks[exif][chunkHeader:]), nil
	}
	return stored, asStored, nil
}

// toFullRange undoes the pallor of Go's lossy decoder, which takes video levels (16–235) for JPEG's (0–255).
func toFullRange(c color.NRGBA) color.NRGBA {
	luma := 0.299*float64(c.R) + 0.587*float64(c.G) + 0.114*float64(c.B)
	stretch := func(level uint8) uint8 {
		stretched := (luma-16)*255/219 + (float64(level)-luma)*255/224
		return uint8(math.Round(min(max(stretched, 0), 255)))
	}
	return color.NRGBA{stretch(c.R), stretch(c.G), stretch(c.B), c.A}
}
