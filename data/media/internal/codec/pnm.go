package codec

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"math"
	"strconv"
	"strings"
)

// Netpbm's formats: P1 to P3 are bits, greys and colours as text, P4 to P6 the same as bytes, and P7 is PAM.

const pnmSpace = " \t\n\v\f\r"

func isPNMSpace(b byte) bool { return strings.IndexByte(pnmSpace, b) >= 0 }

func isPNM(start []byte) bool {
	if len(start) < 3 || start[0] != 'P' || start[1] < '1' || start[1] > '7' {
		return false
	}
	return isPNMSpace(start[2]) || start[2] == '#'
}

type pnm struct {
	kind                            byte
	width, height, channels, maxval int
	rest                            []byte // what has not been read
	err                             error  // the first
}

var errTooFewPixels = errors.New("it ends before its last pixel")

func (p *pnm) skipComment() {
	if HasAt(p.rest, 0, "#") {
		p.rest = bytes.TrimLeftFunc(p.rest, func(r rune) bool { return r != '\n' && r != '\r' })
	}
}

// word reads up to white space or a comment, or up to longest bytes.
func (p *pnm) word(longest int) string {
	for p.skipComment(); len(p.rest) > 0 && isPNMSpace(p.rest[0]); p.skipComment() {
		p.rest = p.rest[1:]
	}
	length := 0
	for length < min(longest, len(p.rest)) && !isPNMSpace(p.rest[length]) && p.rest[length] != '#' {
		length++
	}
	if length == 0 && p.err == nil {
		p.err = errTooFewPixels
	}
	word := string(p.rest[:length])
	p.rest = p.rest[length:]
	return word
}

const longestWord = 32

func (p *pnm) number(digits int) int {
	word := p.word(digits)
	value, err := strconv.ParseUint(word, 10, 32)
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("%q is not a number", word)
	}
	return int(value)
}

func readPNMHeader(content []byte) (*pnm, error) {
	p := &pnm{kind: content[1], channels: 1, maxval: 1, rest: content[2:]}
	if p.kind == '7' {
		p.readPAMFields()
	} else {
		p.width = p.number(longestWord)
		p.height = p.number(longestWord)
	}
	if strings.IndexByte("2356", p.kind) >= 0 {
		p.maxval = p.number(longestWord)
	}
	if p.kind == '3' || p.kind == '6' {
		p.channels = 3
	}
	if p.err == nil && (p.maxval < 1 || p.maxval > math.MaxUint16 || p.channels < 1 || p.channels > 4) {
		p.err = fmt.Errorf("it has %d channels with levels up to %d", p.channels, p.maxval)
	}
	return p, p.err
}

func (p *pnm) readPAMFields() {
	fields := map[string]*int{"WIDTH": &p.width, "HEIGHT": &p.height, "DEPTH": &p.channels, "MAXVAL": &p.maxval}
	for word := p.word(longestWord); word != "ENDHDR" && p.err == nil; word = p.word(longestWord) {
		if field := fields[word]; field != nil {
			*field = p.number(longestWord)
		}
	}
}

func pnmSize(content []byte) (image.Point, error) {
	p, err := readPNMHeader(content)
	return image.Pt(p.width, p.height), err
}

// raster returns the size bytes after the header. One byte of white space ends that, and the next may be a pixel.
// More belong to the header only where the file's length says so, as after a line end from Windows.
func (p *pnm) raster(size int) ([]byte, error) {
	p.skipComment()
	if len(p.rest) <= size {
		return nil, errTooFewPixels
	}
	gap := p.rest[:len(p.rest)-size]
	if HasAt(gap, 0, "\r\n") {
		return p.rest[2:], nil
	}
	if len(bytes.Trim(gap, pnmSpace)) == 0 && !bytes.HasSuffix(p.rest, []byte("\n")) {
		return p.rest[len(gap):], nil
	}
	return p.rest[1:], nil
}

// samples returns a function that gives the next sample each time. In the bitmaps, 1 is black.
func (p *pnm) samples() (next func() int, err error) {
	if p.kind <= '3' && len(p.rest) < p.width*p.height*p.channels { // in text, each takes a byte or more
		return nil, errTooFewPixels
	}
	switch p.kind {
	case '1':
		return func() int { return 1 - p.number(1)&1 }, nil
	case '2', '3':
		return func() int { return p.number(longestWord) }, nil
	case '4':
		stride := (p.width + 7) / 8
		raster, err := p.raster(stride * p.height)
		pixel := -1
		return func() int {
			pixel++
			x, y := pixel%p.width, pixel/p.width
			return 1 - int(raster[y*stride+x/8]>>(7-x%8)&1)
		}, err
	default:
		sampleSize := 1
		if p.maxval > math.MaxUint8 {
			sampleSize = 2
		}
		raster, err := p.raster(p.width * p.height * p.channels * sampleSize)
		remaining := bytes.NewBuffer(raster)
		return func() int { return number(remaining.Next(sampleSize)) }, err
	}
}

func decodePNM(content []byte) (image.Image, orientation, error) {
	p, err := readPNMHeader(content)
	if err != nil {
		return nil, 0, err
	}
	next, err := p.samples()
	if err != nil {
		return nil, 0, err
	}
	bounds := image.Rect(0, 0, p.width, p.height)
	if p.maxval <= math.MaxUint8 {
		picture := image.NewNRGBA(bounds)
		p.fill(next, math.MaxUint8, func(i, level int) { picture.Pix[i] = byte(level) })
		return picture, asStored, p.err
	}
	picture := image.NewNRGBA64(bounds)
	p.fill(next, math.MaxUint16, func(i, level int) { picture.Pix[2*i], picture.Pix[2*i+1] = byte(level>>8), byte(level) })
	if p.maxval == math.MaxUint16 { // any other says truly how many bits are used
		withFullDepth(picture)
	}
	return picture, asStored, p.err
}

// fill sets red, green, blue and alpha of each pixel in turn, in levels up to white.
func (p *pnm) fill(next func() int, white int, set func(i, level int)) {
	for pixel := 0; pixel < p.width*p.height && p.err == nil; pixel++ {
		levels := [4]int{white, white, white, white}
		for channel := range p.channels {
			levels[channel] = min(next(), p.maxval) * white / p.maxval
		}
		if p.channels < 3 {
			levels = [4]int{levels[0], levels[0], levels[0], levels[1]}
		}
		for channel, level := range levels {
			set(4*pixel+channel, level)
		}
	}
}
