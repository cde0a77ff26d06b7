package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"iter"
	"slices"

	"github.com/gen2brain/avif"
	"github.com/gen2brain/heic"
	"github.com/kovidgoyal/imaging"
)

// HEIC and AVIF, which share a container.

// boxes yields the type and the content of each ISO base media box in turn.
func boxes(content []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for len(content) >= 8 {
			start, end := 8, uint64(binary.BigEndian.Uint32(content))
			if end == 1 && len(content) >= 16 {
				start, end = 16, binary.BigEndian.Uint64(content[8:])
			}
			end = min(end, uint64(len(content)))
			if end < uint64(start) || !yield(string(content[4:8]), content[start:end]) {
				return
			}
			content = content[end:]
		}
	}
}

// box returns the content of the first box of a type, or nil.
func box(content []byte, wanted string) []byte {
	for kind, inside := range boxes(content) {
		if kind == wanted {
			return inside
		}
	}
	return nil
}

func hasBrand(wanted ...string) func([]byte) bool {
	return func(start []byte) bool {
		if !HasAt(start, 4, "ftyp") {
			return false
		}
		for brand := range slices.Chunk(box(start, "ftyp"), 4) {
			if slices.Contains(wanted, string(brand)) {
				return true
			}
		}
		return false
	}
}

func heicSize(content []byte) (image.Point, error) { return sizeBy(heic.DecodeConfig, content) }

func decodeHEIC(content []byte) (image.Image, orientation, error) {
	upright, err := heic.Decode(bytes.NewReader(content))
	return upright, asStored, err
}

func avifSize(content []byte) (image.Point, error) { return sizeBy(avif.DecodeConfig, content) }

// decodeAVIF turns and mirrors the picture itself, which libavif leaves to its callers.
func decodeAVIF(content []byte) (image.Image, orientation, error) {
	picture, err := avif.Decode(bytes.NewReader(content))
	if err != nil {
		return nil, 0, err
	}
	if isBlank(picture) { // the library's answer when the header is sound and the picture is not
		return nil, 0, errors.New("its picture cannot be decoded")
	}
	for _, p := range primaryProperties(content) {
		switch p.kind {
		case "irot":
			byQuarterTurns := [4]orientation{asStored, 8, 3, 6}
			picture = byQuarterTurns[p.content[0]&3].upright(picture)
		case "imir":
			byAxis := [2]func(image.Image) image.Image{imaging.FlipV, imaging.FlipH}
			picture = byAxis[p.content[0]&1](picture)
		}
	}
	return picture, asStored, nil
}

func isBlank(picture image.Image) bool {
	bounds := picture.Bounds()
	for y := range bounds.Dy() {
		for x := range bounds.Dx() {
			if _, _, _, alpha := picture.At(x, y).RGBA(); alpha != 0 {
				return false
			}
		}
	}
	return true
}

type property struct {
	kind    string
	content []byte
}

// primaryProperties lists the main picture's properties in the order in which they apply. libavif has checked these boxes.
func primaryProperties(content []byte) (properties []property) {
	const versionAndFlags = 4
	meta := box(content, "meta")
	if meta == nil {
		return nil // a sequence alone
	}
	meta = meta[versionAndFlags:]
	primary := number(box(meta, "pitm")[versionAndFlags:])

	all := []property{{}} // they count from 1
	for kind, inside := range boxes(box(box(meta, "iprp"), "ipco")) {
		all = append(all, property{kind, inside})
	}

	associations := box(box(meta, "iprp"), "ipma")
	itemSize := 2 + 2*min(int(associations[0]), 1)
	indexSize := 1 + int(associations[3]&1)
	essentialBit := 1 << (8*indexSize - 1)
	entries := bytes.NewBuffer(associations[versionAndFlags:])
	for range number(entries.Next(4)) {
		item := number(entries.Next(itemSize))
		for range number(entries.Next(1)) {
			index := number(entries.Next(indexSize)) &^ essentialBit
			if item == primary {
				properties = append(properties, all[index])
			}
		}
	}
	return properties
}

func number(bigEndian []byte) (value int) {
	for _, b := range bigEndian {
		value = value<<8 | int(b)
	}
	return value
}
