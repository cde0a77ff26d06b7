package ffmpeg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// Encode makes an MP4 file of the PPM images that write gives, and of the sound of another video, if that has any.
func Encode(ctx context.Context, program, soundFrom string, fps float64, out *os.File, write func(io.Writer) error) error {
	command := exec.CommandContext(ctx, program, "-nostats", "-loglevel", "error", "-y",
		"-f", "image2pipe", "-c:v", "ppm", "-framerate", fmt.Sprint(fps), "-i", "pipe:0",
		"-protocol_whitelist", "file", "-format_whitelist", demuxers, "-i", "file:"+soundFrom,
		"-map", "0:v", "-map", "1:a:0?", "-map_metadata", "-1",
		"-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2,format=yuv420p", "-q:v", "3", // the quality is for a build without x264
		"-f", "mp4", "file:/proc/self/fd/3")
	command.ExtraFiles = []*os.File{out}
	var log strings.Builder
	command.Stderr = &log
	input, err := command.StdinPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	written := errors.Join(write(input), input.Close())
	if exit := command.Wait(); exit != nil && ctx.Err() == nil {
		complaint, _, _ := strings.Cut(log.String(), "\n")
		return errors.Join(fmt.Errorf("ffmpeg cannot write the video: %s", cmp.Or(complaint, exit.Error())), written)
	}
	return cmp.Or(ctx.Err(), written)
}
