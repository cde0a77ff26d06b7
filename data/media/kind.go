package media

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gridface/gridface/data/media/internal/codec"
	"github.com/gridface/gridface/data/media/internal/ffmpeg"
)

// Kind is what a file holds.
type Kind uint8

// The kinds of file.
const (
	Other Kind = iota
	Image
	Video
)

var (
	imageEndings = strings.Fields(`.jpg .jpeg .jpe .jfif .png .webp .bmp .tif .tiff .gif .pgm .ppm .pbm .pnm .pam .heic .heif .hif .avif .jxl`)
	// .ts and .mod are missing, as they also end program text. Their content tells.
	videoEndings = strings.Fields(`.mp4 .m4v .mov .qt .mkv .webm .avi .divx .mpg .mpeg .m1v .m2v .vob .wmv .asf .flv .f4v .3gp .3g2 .mts .m2ts .m2t
		.ogv .mxf .gxf .dv .y4m .nut .ivf .obu .rm .rmvb .wtv .dav .h261 .h263 .h264 .264 .avc .h265 .265 .hevc .h266 .vvc .vc1 .dnxhd .nsv .nuv .bik`)
	// A Motion JPEG starts as a photo does.
	motionJPEGEndings = strings.Fields(`.mjpeg .mjpg`)
	// These start as images or videos do, but are sound, a camera's raw data or previews, or a copy that a program left.
	lookalikeEndings = strings.Fields(`.m4a .m4b .m4p .m4r .mka .weba .wma .ra .3ga .aax
		.dng .cr2 .cr3 .nef .nrw .arw .sr2 .srf .pef .srw .erf .3fr .iiq .dcr .kdc .mef .mos .gpr .thm .lrv .lrf
		.bak .tmp .part .crdownload .jpg_original`)
)

func hasEnding(path string, endings []string) bool {
	return slices.Contains(endings, strings.ToLower(filepath.Ext(path)))
}

// KindInFolder trusts an image's ending, so that a folder of millions is listed without opening them.
func KindInFolder(path string) Kind {
	switch {
	case hasEnding(path, imageEndings):
		return Image
	case hasEnding(path, lookalikeEndings), strings.HasSuffix(path, "~"):
		return Other
	default:
		return kindByContent(path, readStart(path))
	}
}

// KindWhenNamed is for a file that the user named, so one of no known kind is left to ffmpeg, unless it is text.
func KindWhenNamed(path string) Kind {
	start := readStart(path)
	if kind := kindByContent(path, start); kind != Other {
		return kind
	}
	if slices.Contains(start, 0) {
		return Video
	}
	return Image
}

// kindByContent falls back on the ending, so that a damaged file is reported and not passed over.
func kindByContent(path string, start []byte) Kind {
	switch {
	case hasEnding(path, motionJPEGEndings):
		return Video
	case codec.IsImage(start):
		return Image
	case ffmpeg.IsVideo(start), hasEnding(path, videoEndings):
		return Video
	case hasEnding(path, imageEndings):
		return Image
	default:
		return Other
	}
}

// readStart is empty for what cannot be read, and for a pipe or a device, which could block.
func readStart(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	start := make([]byte, ffmpeg.SniffLength)
	length, _ := io.ReadFull(file, start) // a shorter file gives what it has
	return start[:length]
}

// HasVideoEnding goes by the name alone.
func HasVideoEnding(path string) bool { return hasEnding(path, videoEndings) }
