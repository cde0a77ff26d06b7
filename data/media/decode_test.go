package media_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kovidgoyal/imaging"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/testkit"
)

func encoded(picture image.Image, encode func(io.Writer, image.Image) error) string {
	var content bytes.Buffer
	testkit.Must(0, encode(&content, picture))
	return content.String()
}

func meanDifference(a, b []byte) (mean float64) {
	if len(a) != len(b) {
		return math.Inf(1)
	}
	for i := range a {
		mean += math.Abs(float64(a[i])-float64(b[i])) / float64(len(a))
	}
	return mean
}

func pixelsOf(content string) []byte {
	return imaging.AsRGBData8(testkit.Must(media.Decode([]byte(content))))
}

func TestLosslessFormatsGiveTheSamePixels(t *testing.T) {
	face := synthetic.Face(0, 0, 0)
	for name, content := range map[string]string{
		"png": encoded(face, png.Encode), "bmp": encoded(face, bmp.Encode),
		"tiff": encoded(face, func(w io.Writer, m image.Image) error { return tiff.Encode(w, m, nil) }),
		"ppm":  "P6 112 112 255\n" + string(imaging.AsRGBData8(face)),
	} {
		if difference := meanDifference(pixelsOf(content), imaging.AsRGBData8(face)); difference != 0 {
			t.Errorf("%s differs by %v", name, difference)
		}
	}
	if got := pixelsOf("P5\n2 1\n255\n\x00\x80"); !bytes.Equal(got, []byte{0, 0, 0, 128, 128, 128}) {
		t.Errorf("pgm gives %v", got)
	}
}

func TestRealFilesAreTurnedUpright(t *testing.T) {
	read := func(name string) []byte {
		return pixelsOf(string(testkit.Must(os.ReadFile(testkit.Data(t, "image-formats/"+name)))))
	}
	for _, pattern := range []string{"exif-orientation/Landscape_%d.jpg", "pillow/hopper_orientation_%d.jpg", "pillow/hopper_orientation_%d.webp"} {
		upright := read("pillow/hopper.png")
		if strings.HasPrefix(pattern, "exif") {
			upright = read(fmt.Sprintf(pattern, 1))
		}
		for tag := 2; tag <= 8; tag++ {
			if difference := meanDifference(read(fmt.Sprintf(pattern, tag)), upright); difference > 8 {
				t.Errorf("%s differs by %.1f", fmt.Sprintf(pattern, tag), difference)
			}
		}
	}
}

func TestBadImagesNameTheCause(t *testing.T) {
	good := encoded(synthetic.Face(0, 0, 0), png.Encode)
	huge := []byte(good)
	binary.BigEndian.PutUint64(huge[16:], 100_000<<32|100_000)
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	for _, bad := range [][2]string{{"", "empty"}, {"<html>", "not a JPEG"}, {good[:len(good)/2], "damaged"}, {string(huge), "limit"}, {"P2 9 9 255 1 2 3\n", "damaged"}} {
		_, err := media.Decode([]byte(bad[0]))
		testkit.Fails(t, err, bad[1])
	}
}

func TestEveryRealFileGivesPillowsPixels(t *testing.T) {
	// Pillow misreads one of these and refuses the other; each has a twin with the same picture.
	twins := map[string]string{"pal4rle.bmp": "pal4.bmp", "rgb32bf.bmp": "rgb24.bmp"}
	paths := slices.DeleteFunc(testkit.Must(filepath.Glob(testkit.Data(t, "image-formats/*/*.*"))), func(p string) bool { return strings.Contains(p, "README") })
	expected := t.TempDir()
	testkit.Peer(t, "images.py", slices.DeleteFunc(append([]string{expected}, paths...), func(p string) bool { return twins[filepath.Base(p)] != "" })...)
	for _, path := range paths {
		name := filepath.Base(path)
		decoded, err := data.Photo{Path: path}.Decode()
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		got, want := imaging.Clone(decoded).Pix, testkit.Must(os.ReadFile(filepath.Join(expected, cmp.Or(twins[name], name))))
		for i := 0; i < min(len(got), len(want)); i += 4 {
			if got[i+3] == 0 || want[i+3] == 0 { // an invisible pixel has no colour
				clear(got[i : i+4])
				clear(want[i : i+4])
			}
		}
		tolerance := 0.8
		if slices.Contains([]string{".jpg", ".jpeg", ".webp"}, filepath.Ext(name)) {
			tolerance = 3.5 // decoders enlarge the colour planes differently
		}
		if difference := meanDifference(got, want); difference > tolerance {
			t.Errorf("%s differs by %.1f", name, difference)
		}
	}
}

func TestHEIC(t *testing.T) {
	decoded := testkit.Must(data.Photo{Path: "testdata/synthetic.heic"}.Decode())
	if difference := meanDifference(imaging.AsRGBData8(decoded), imaging.AsRGBData8(synthetic.Face(0, 0, 0))); difference > 4 {
		t.Errorf("it differs by %.1f", difference)
	}
}
