package data

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/config"
)

// Playlists and the like are not among these, so a file cannot make ffmpeg read another.
const containers = "mov,mp4,m4a,3gp,3g2,mj2,matroska,webm,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg"

// Frames streams a video through ffmpeg, upright and at c.FPS. A frame is valid only during its visit.
func Frames(ctx context.Context, path string, c config.Video, visit func(index int, frame image.Image) error) error {
	program, err := exec.LookPath(c.FFmpeg)
	if err != nil {
		return Fatal{fmt.Errorf("%s is a video, and reading it needs %s: install it (apt install ffmpeg, or from conda-forge), or set video.ffmpeg", path, c.FFmpeg)}
	}
	absolute, err := filepath.Abs(path)
	if err == nil {
		_, err = os.Stat(absolute)
	}
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	command := exec.CommandContext(running, program, "-nostdin", "-v", "error", "-protocol_whitelist", "file", "-format_whitelist", containers,
		"-max_pixels", fmt.Sprint(MaxPixels), "-i", "file:"+absolute, "-map", "0:V:0",
		"-vf", fmt.Sprintf("fps=%g:round=up,scale=iw*sar:ih,format=rgb24", c.FPS), "-f", "image2pipe", "-c:v", "ppm", "-")
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	count, err := readFrames(bufio.NewReaderSize(output, 1<<16), visit)
	if err != nil {
		stop()
	}
	exit := command.Wait()
	complaint, _, _ := strings.Cut(complaints.String(), "\n")
	switch {
	case ctx.Err() != nil || err != nil:
		return cmp.Or(ctx.Err(), err)
	case exit != nil || count == 0:
		return errors.New("ffmpeg cannot read it as a video: " + cmp.Or(complaint, "it has no frames"))
	case complaint != "":
		logrus.Warnf("%s is damaged, so some of it may be missing: %s", path, complaint)
	}
	return nil
}

func readFrames(stream *bufio.Reader, visit func(int, image.Image) error) (count int, err error) {
	var pixels []byte
	for ; ; count++ {
		if _, err := stream.Peek(1); errors.Is(err, io.EOF) {
			return count, nil
		}
		var width, height int
		if _, err := fmt.Fscanf(stream, "P6\n%d %d\n255\n", &width, &height); err != nil || width*height > MaxPixels {
			return count, errors.New("ffmpeg's output is not frames within the limit on pixels")
		}
		if len(pixels) != 3*width*height {
			pixels = make([]byte, 3*width*height)
		}
		if _, err := io.ReadFull(stream, pixels); err != nil {
			return count, fmt.Errorf("ffmpeg ended within a frame: %w", err)
		}
		if err := visit(count, ToImage(pixels, width, height)); err != nil {
			return count, err
		}
	}
}
