// Package ffmpeg runs that program on one video file.
package ffmpeg

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

// demuxers are those of ffmpeg's that hold video in one file. Playlists and the like (concat, hls, dash, imf, image2,
// mlv, sdp) are left out, so a file cannot make ffmpeg read another.
var demuxers = strings.Join(strings.Fields(`
	mov matroska avi mpeg mpegts asf flv live_flv ogg mxf gxf lxf dv nut nsv nuv rm ivr wtv ty pva swf r3d cine ser
	yuv4mpegpipe ivf obu av1 h261 h263 h264 hevc vvc evc m4v mpegvideo vc1 vc1test dirac dnxhd cavsvideo avs2 avs3 apv
	mjpeg mjpeg_2000 mpjpeg jpeg_pipe smjpeg mxg dhav ifv iv8 nc lvf lmlm4 ingenient luodat sdr2 kux msnwctcp mtv pmp
	vivo vividas moflex mods bink smk flic roq thp 4xm ea dxa film_cpk ipmovie psxstr rpl usm vmd wsvqa xmv`), ",")

// Request says what to read.
type Request struct {
	Program   string
	Path      string // absolute
	FPS       float64
	MaxPixels int
	HDR       HDR // to map to ordinary colours, if set
}

func (r Request) arguments() []string {
	filters := []string{
		"idet=intl_thres=1.3:prog_thres=1000", // tags plainly combed frames, since copies often lose the tag, and hardly ever clears it
		"bwdif=mode=send_frame:deint=interlaced",
		fmt.Sprintf("fps=%g:round=up", r.FPS),
		"scale=iw*sar:ih",
	}
	if r.HDR.IsSet() {
		filters = append(filters, r.HDR.toneMapping()...)
	}
	filters = append(filters, "format=rgb24")
	return []string{
		"-nostdin", "-nostats", "-hide_banner", "-loglevel", "level+info",
		"-protocol_whitelist", "file", "-format_whitelist", demuxers, "-max_pixels", fmt.Sprint(r.MaxPixels),
		"-threads", "4", "-i", "file:" + r.Path, // each thread holds frames of its own
		"-map", "0:V:0", "-vf", strings.Join(filters, ","), "-threads", "1", "-f", "image2pipe", "-c:v", "ppm", "-",
	}
}

// Run gives read the frames, one or more, as PPM images, and says if their colours are HDR.
// The complaint is ffmpeg's first about a video that it could read in part.
func Run(ctx context.Context, request Request, read func(frames *bufio.Reader, found HDR) error) (complaint string, err error) {
	// A file, unlike a pipe, holds all that was logged before a frame by the time that the frame arrives.
	descriptor, err := unix.MemfdCreate("ffmpeg", unix.MFD_CLOEXEC)
	if err != nil {
		return "", fmt.Errorf("making a log for ffmpeg: %w", err)
	}
	log := os.NewFile(uintptr(descriptor), "ffmpeg's log")
	defer log.Close()

	running, stop := context.WithCancel(ctx)
	defer stop()
	command := exec.CommandContext(running, request.Program, request.arguments()...)
	command.Env = append(os.Environ(), "AV_LOG_FORCE_NOCOLOR=1")
	command.Stderr = log
	output, err := command.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := command.Start(); err != nil {
		return "", err
	}
	frames := bufio.NewReaderSize(output, 1<<16)
	_, noFrames := frames.Peek(1)
	if noFrames == nil {
		err = read(frames, findHDR(log))
	}
	if err != nil {
		stop()
	}
	exit := command.Wait()
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return "", err
	}
	complaint = firstComplaint(log)
	if strings.Contains(complaint, "not on whitelist") {
		return "", errors.New("it is not an image or a video of a format that is read; playlists are never followed")
	}
	if exit != nil || noFrames != nil {
		return "", errors.New("ffmpeg cannot read it as a video: " + cmp.Or(complaint, "it has no frames"))
	}
	return complaint, nil
}

var (
	hdrOutput = regexp.MustCompile(`Stream #0:0.*: Video: ppm.*/([\w-]+)/(arib-std-b67|smpte2084)`)
	errorLine = regexp.MustCompile(`\[(?:error|fatal|panic)\] (.*)`)
)

func findHDR(log *os.File) HDR {
	match := firstMatch(log, hdrOutput)
	if match == nil {
		return HDR{}
	}
	return HDR{primaries: match[1], transfer: match[2]}
}

func firstComplaint(log *os.File) string {
	if match := firstMatch(log, errorLine); match != nil {
		return match[1]
	}
	return ""
}

func firstMatch(log *os.File, pattern *regexp.Regexp) []string {
	for lines := bufio.NewScanner(io.NewSectionReader(log, 0, math.MaxInt64)); lines.Scan(); {
		if match := pattern.FindStringSubmatch(lines.Text()); match != nil {
			return match
		}
	}
	return nil
}
