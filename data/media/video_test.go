package media_test

import (
	"image"
	"image/png"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/internal/testkit"
)

// filmed makes a short video of a synthetic face, at 50 frames a second before the options apply.
func filmed(t *testing.T, path string, options ...string) string {
	t.Helper()
	still := testkit.Write(t, filepath.Join(t.TempDir(), "face.png"), encoded(synthetic.Face(0, 0, 0), png.Encode))
	testkit.FFmpeg(t, slices.Concat([]string{"-loop", "1", "-framerate", "50", "-t", "0.4", "-i", still}, options, []string{path})...)
	return path
}

func framesOf(t *testing.T, path string) (frames [][]byte, err error) {
	err = media.Frames(t.Context(), path, config.Video{FFmpeg: "ffmpeg", FPS: 5}, func(_ int, frame image.Image) error {
		frames = append(frames, slices.Clone(imaging.AsRGBData8(frame)))
		return nil
	})
	return frames, err
}

func TestVideosAreFoundAndReadWithoutAnEnding(t *testing.T) {
	root := t.TempDir()
	containers := []string{"mpegts", "mxf", "vob", "yuv4mpegpipe", "mpeg2video", "nut", "matroska"}
	for _, container := range containers {
		filmed(t, filepath.Join(root, container), "-r", "25", "-pix_fmt", "yuv420p", "-q:v", "2", "-f", container)
	}
	photos := testkit.Must(data.FindInputs([]string{root}, true, nil))[0].Photos
	if len(photos) != len(containers) {
		t.Fatalf("found %v", photos)
	}
	for _, photo := range photos {
		frames := testkit.Must(framesOf(t, photo.Path))
		if difference := meanDifference(frames[0], imaging.AsRGBData8(synthetic.Face(0, 0, 0))); !photo.IsVideo() || difference > 5 {
			t.Errorf("%s differs by %.1f; is a video: %v", photo.Name, difference, photo.IsVideo())
		}
	}
}

func TestPlaylistsAreNotFollowed(t *testing.T) {
	root := t.TempDir()
	filmed(t, filepath.Join(root, "other.ts"))
	for _, list := range []string{"ffconcat version 1.0\nfile other.ts\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"} {
		if frames, err := framesOf(t, testkit.Write(t, filepath.Join(root, "list.mp4"), list)); err == nil || len(frames) > 0 {
			t.Errorf("%q gives %d frames", list, len(frames))
		}
	}
}

func TestInterlacedVideoIsNotCombed(t *testing.T) {
	const pan = "format=yuv444p,scroll=horizontal=0.06"
	root := t.TempDir()
	plain := filmed(t, filepath.Join(root, "plain.mkv"), "-vf", pan+",framestep=2", "-c:v", "ffv1")
	want := testkit.Must(framesOf(t, plain))[1]
	for _, path := range []string{
		filmed(t, filepath.Join(root, "tagged.ts"), "-vf", pan+",interlace=lowpass=off", "-flags", "+ildct+ilme", "-q:v", "2"),
		filmed(t, filepath.Join(root, "untagged.mkv"), "-vf", pan+",interlace=lowpass=off,setfield=prog", "-c:v", "ffv1"),
	} {
		if difference := meanDifference(testkit.Must(framesOf(t, path))[1], want); difference > 5 {
			t.Errorf("%s differs by %.1f", filepath.Base(path), difference)
		}
	}
}

func TestHDRVideoGivesOrdinaryColours(t *testing.T) {
	if filters, err := exec.CommandContext(t.Context(), "ffmpeg", "-filters").Output(); err != nil || !strings.Contains(string(filters), "zscale") {
		t.Skip("making the videos needs ffmpeg with zscale")
	}
	for _, transfer := range []string{"arib-std-b67", "smpte2084"} {
		path := filmed(t, filepath.Join(t.TempDir(), "hdr.mkv"), "-c:v", "ffv1",
			"-vf", "format=gbrp,zscale=tin=bt709:pin=bt709:t="+transfer+":p=bt2020:m=2020_ncl:r=tv:npl=203,format=yuv444p10le",
			"-color_trc", transfer, "-color_primaries", "bt2020", "-colorspace", "bt2020nc")
		frames := testkit.Must(framesOf(t, path))
		if difference := meanDifference(frames[0], imaging.AsRGBData8(synthetic.Face(0, 0, 0))); len(frames) != 2 || difference > 3 {
			t.Errorf("%s has %d frames, and differs by %.1f", transfer, len(frames), difference)
		}
	}
}

func TestALargeVideoGivesEachFrameOnce(t *testing.T) {
	frames := testkit.Must(framesOf(t, filmed(t, filepath.Join(t.TempDir(), "large.avi"), "-r", "5", "-frames:v", "2", "-s", "1600x1600")))
	if len(frames) != 2 || len(frames[0]) != 3*1600*1600 {
		t.Errorf("got %d frames", len(frames))
	}
}
