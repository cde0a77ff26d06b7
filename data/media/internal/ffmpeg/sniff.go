package ffmpeg

import (
	"slices"

	"github.com/gridface/gridface/data/media/internal/codec"
)

// SniffLength is how much of a file IsVideo needs.
const SniffLength = 1024

var signatures = []struct {
	offset int
	marks  []string
}{
	{4, []string{"ftyp", "moov", "mdat", "wide", "moof", "styp"}},
	{8, []string{"AVI "}},
	{0, []string{
		"\x1a\x45\xdf\xa3",                 // Matroska
		"\x30\x26\xb2\x75\x8e\x66\xcf\x11", // ASF
		"\x06\x0e\x2b\x34\x02\x05\x01\x01", // MXF
		"\xb7\xd8\x00\x20\x37\x49\xda\x11", // WTV
		"\x00\x00\x00\x00\x01\xbc",         // GXF
		"\x00\x00\x02\x80\x01",             // DNxHD
		"\x00\x00\x02\x80\x03",             // DNxHR
		"\x1f\x07\x00",                     // DV
		"\x12\x00\x0a",                     // AV1
		"\x00\x00\x01\xba",                 // MPEG program stream
		"\x00\x00\x01\xb3",                 // MPEG-1 and 2
		"\x00\x00\x01\xb0",                 // MPEG-4
		"FLV\x01", "YUV4MPEG2", "DKIF", "nut/multimedia", ".RMF", "DHAV", "NSVf", "NSVs", "BBCD",
	}},
	{28, []string{"\x80theora", "OVP80", "fishead"}}, // Ogg, which more often holds only sound
}

// IsVideo reports whether a file that starts so is in one of the usual containers. HEIC and AVIF pass too.
func IsVideo(start []byte) bool {
	for _, signature := range signatures {
		if slices.ContainsFunc(signature.marks, func(mark string) bool { return codec.HasAt(start, signature.offset, mark) }) {
			return true
		}
	}
	return isTransportStream(start) || isRawH26x(start)
}

// isTransportStream looks for a row of packets from any offset, since a recording may start within one.
func isTransportStream(start []byte) bool {
	const syncByte, packets = 0x47, 4
	for _, length := range []int{188, 192, 204} {
		for first := range length {
			count := 0
			for at := first; at+3 < len(start) && start[at] == syncByte && start[at+1] < 0x60 && start[at+3]&0x30 != 0; at += length {
				count++
			}
			if count >= packets {
				return true
			}
		}
	}
	return false
}

// isRawH26x looks for a start code and a unit that may open a stream: a delimiter, parameters or a message.
func isRawH26x(start []byte) bool {
	const h264Units, h265Units = "\x09\x06\x27\x47\x67", "\x40\x46\x4e"
	for _, unit := range h264Units + h265Units {
		if codec.HasAt(start, 0, "\x00\x00\x00\x01"+string(unit)) {
			return true
		}
	}
	return false
}
