package media_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kovidgoyal/imaging"
	"golang.org/x/image/tiff"
	"pgregory.net/rapid"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/testkit"
)

// decodeOrSkip skips the test where the library for a format is not installed.
func decodeOrSkip(t *testing.T, path string) image.Image {
	t.Helper()
	picture, err := data.Photo{Path: path}.Decode()
	if err != nil && (strings.Contains(err.Error(), " needs lib") || filepath.Ext(path) == ".jpg" && !media.HasTurboJPEG()) {
		t.Skip(err)
	}
	testkit.OK(t, err)
	return picture
}

// The files were written by Pillow, libtiff, libavif, libjxl and libjpeg-turbo.
func TestOtherProgramsFilesGiveTheUprightPicture(t *testing.T) {
	want := imaging.AsRGBData8(imaging.Crop(synthetic.Face(0, 0, 0), image.Rect(32, 24, 80, 88)))
	for _, path := range testkit.Must(filepath.Glob("testdata/formats/*")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			if difference := meanDifference(imaging.AsRGBData8(decodeOrSkip(t, path)), want); difference > 3.5 {
				t.Errorf("it differs by %.1f", difference)
			}
			content := testkit.Must(os.ReadFile(path))
			_, err := media.Decode(content[:len(content)/3])
			testkit.Fails(t, err, "damaged")
		})
	}
}

func TestRealFilesThatViewersShow(t *testing.T) {
	original := decodeOrSkip(t, testkit.Data(t, "faults/jpeg-quirks/original.jpg"))
	for _, name := range []string{
		"jpeg-quirks/last-100-bytes-cut.jpg", "jpeg-quirks/no-end-marker-then-trailer.jpg",
		"pixel-formats/grey12-in-16.png", "pixel-formats/jpeg-compressed.tif", "other-formats/photo.avif", "other-formats/photo.jxl",
	} {
		t.Run(name, func(t *testing.T) {
			got := imaging.Grayscale(decodeOrSkip(t, testkit.Data(t, "faults/"+name)))
			if difference := meanDifference(imaging.AsRGBData8(got), imaging.AsRGBData8(imaging.Grayscale(original))); difference > 4 {
				t.Errorf("it differs by %.1f", difference)
			}
		})
	}
}

func TestFlawedJPEGsAreReadUnlessMuchIsMissing(t *testing.T) {
	if !media.HasTurboJPEG() {
		t.Skip("libjpeg-turbo is not installed")
	}
	whole := encoded(synthetic.Face(0, 0, 0), func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, &jpeg.Options{Quality: 95}) })
	for name, content := range map[string]string{
		"cut": whole[:len(whole)-100], "trailer": whole[:len(whole)-2] + "made by a phone",
		"stray bytes": whole[:2] + "\xff\xfe\x00\x02abc" + whole[2:],
		"broken EXIF": whole[:2] + "\xff\xe1\x00\x10Exif\x00\x00II*\x00\xff\xff\x00\x00" + whole[2:],
	} {
		if difference := meanDifference(pixelsOf(content), pixelsOf(whole)); difference > 3 {
			t.Errorf("%s differs by %.1f", name, difference)
		}
	}
	half := whole[:len(whole)/2]
	for _, content := range []string{half, half + "\xff\xd9", half + strings.Repeat("\x00", len(half))} {
		_, err := media.Decode([]byte(content))
		testkit.Fails(t, err, "of its picture is missing")
	}
}

func TestSixteenBitImagesThatUseFewer(t *testing.T) {
	face := imaging.Clone(synthetic.Face(0, 0, 0))
	face.Set(0, 0, color.White)
	for _, bits := range []int{8, 10, 12, 14, 16} {
		deep := image.NewNRGBA64(face.Rect)
		ppm := []byte("P6 112 112 65535\n")
		for i, level := range face.Pix {
			sample := uint16(0xffff)
			if i%4 != 3 {
				sample = uint16(level) << (bits - 8)
				ppm = binary.BigEndian.AppendUint16(ppm, sample)
			}
			binary.BigEndian.PutUint16(deep.Pix[2*i:], sample)
		}
		for name, content := range map[string]string{
			"png": encoded(deep, png.Encode), "ppm": string(ppm),
			"tiff": encoded(deep, func(w io.Writer, m image.Image) error { return tiff.Encode(w, m, nil) }),
		} {
			if difference := meanDifference(pixelsOf(content), imaging.AsRGBData8(face)); difference != 0 {
				t.Errorf("%d bits in a %s differ by %.1f", bits, name, difference)
			}
		}
	}
}

func TestPNMOfAnyPixels(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		width := rapid.IntRange(1, 5).Draw(t, "width")
		level := rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte(" \t\r\n#")))
		rgb := rapid.SliceOfN(level, 6*width, 6*width).Draw(t, "levels")
		gap := rapid.SampledFrom([]string{" ", "\n", "\r\n", "\t\t", "# 1 2\n", "\n#\n"}).Draw(t, "gap")
		size := fmt.Sprint(gap, width, gap, 2, gap)
		var doubled []byte
		for _, level := range rgb {
			doubled = append(doubled, level, level)
		}
		for _, content := range []string{
			"P6" + size + "255\n" + string(rgb),
			"P6" + size + "255\r\n" + string(rgb),
			"P6" + size + "255 " + string(rgb) + "\n",
			"P6" + size + "65535\n" + string(doubled),
			"P3" + size + "255\n" + strings.Trim(fmt.Sprintf("%d", rgb), "[]"),
			fmt.Sprintf("P7\nWIDTH %d\nHEIGHT 2\nDEPTH 3\nMAXVAL 255\nTUPLTYPE RGB\nENDHDR\n%s", width, rgb),
		} {
			isDarkAndDeep := strings.Contains(content, "65535") && !bytes.ContainsFunc(rgb, func(r rune) bool { return r >= 64 })
			if got := pixelsOf(content); !bytes.Equal(got, rgb) && !isDarkAndDeep {
				t.Fatalf("%q gives %v", content, got)
			}
		}
	})
	for content, want := range map[string][]byte{
		"P5 2 1 255\n\n ": {10, 32}, "P2 2 1 15 0 5": {0, 85}, "P1 2 1 01": {255, 0}, "P4 2 1\n\x20": {255, 255}, "P5 2 1 1023\n\x00\x00\x00\xff": {0, 63},
	} {
		if got := pixelsOf(content); got[0] != want[0] || got[3] != want[1] {
			t.Errorf("%q gives %v", content, got)
		}
	}
}

func TestAbsurdSidesAreRefusedByTheHeader(t *testing.T) {
	long := []byte(encoded(synthetic.Face(0, 0, 0), png.Encode))
	binary.BigEndian.PutUint64(long[16:], 200_000_000<<32|1)
	binary.BigEndian.PutUint32(long[29:], crc32.ChecksumIEEE(long[12:29]))
	for _, content := range [][]byte{long, []byte("P5 1 200000000 255\n"), []byte("P5 4000000000 4000000000 255\n")} {
		_, err := media.Decode(content)
		testkit.Fails(t, err, "65535 on a side")
	}
}
