package media

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/media/internal/ffmpeg"
	"github.com/gridface/gridface/internal/fault"
)

// Frames streams a video through ffmpeg at c.FPS: upright, deinterlaced, and tone-mapped if it is HDR.
// A frame is valid only during its visit, which may decode photos but must not wait for another video.
func Frames(ctx context.Context, path string, c config.Video, visit func(index int, frame image.Image) error) error {
	program, err := exec.LookPath(c.FFmpeg)
	if err != nil {
		return fault.Fatal{Cause: fmt.Errorf("%s is a video, and reading it needs %s: install it (apt install ffmpeg, or from conda-forge), or set video.ffmpeg", path, c.FFmpeg)}
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if _, err := os.Stat(absolute); err != nil {
		return err
	}
	v := video{
		name: path, visit: visit, pixels: fullHD,
		request: ffmpeg.Request{Program: program, Path: absolute, FPS: c.FPS, MaxPixels: MaxPixels},
	}
	for {
		err := videoPixels.spend(ctx, int64(v.pixels), func() error { return v.read(ctx) })
		if !errors.Is(err, errStartAgain) {
			return err
		}
	}
}

// video is first read as an ordinary one, which spares those a second process to probe them.
// If its first frame proves larger or HDR, it is started again.
type video struct {
	name    string
	request ffmpeg.Request
	pixels  int // of a frame, at most
	visit   func(index int, frame image.Image) error
}

var errStartAgain = errors.New("the video needs other settings")

func (v *video) read(ctx context.Context) error {
	complaint, err := ffmpeg.Run(ctx, v.request, func(frames *bufio.Reader, found ffmpeg.HDR) error {
		size, err := nextFrameSize(frames)
		if err != nil {
			return err
		}
		needsToneMapping := found.IsSet() && !v.request.HDR.IsSet()
		if needsToneMapping {
			v.request.HDR = found
		}
		if needsToneMapping || size.X*size.Y > v.pixels {
			v.pixels = max(v.pixels, size.X*size.Y)
			return errStartAgain
		}
		return v.visitFrames(frames, size)
	})
	if err == nil && complaint != "" {
		logrus.Warnf("%s is damaged, so some of it may be missing: %s", v.name, complaint)
	}
	return err
}

// visitFrames starts after the first frame's header. ffmpeg scales later frames to the size of that one.
func (v *video) visitFrames(frames *bufio.Reader, size image.Point) error {
	pixels := make([]byte, 3*size.X*size.Y)
	for index := 0; ; index++ {
		if _, err := io.ReadFull(frames, pixels); err != nil {
			return fmt.Errorf("ffmpeg ended within a frame: %w", err)
		}
		if err := v.visit(index, ToImage(pixels, size.X, size.Y)); err != nil {
			return err
		}
		if _, err := frames.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		next, err := nextFrameSize(frames)
		if err != nil {
			return err
		}
		if next != size {
			return errors.New("its frames change in size")
		}
	}
}

// frameHeader is PPM's.
const frameHeader = "P6\n%d %d\n255\n"

func nextFrameSize(frames *bufio.Reader) (size image.Point, err error) {
	if _, err := fmt.Fscanf(frames, frameHeader, &size.X, &size.Y); err != nil {
		return size, fmt.Errorf("ffmpeg's output is not a frame: %w", err)
	}
	return size, checkSize(size)
}
