package data

import (
	"errors"
	"fmt"
	"image"
	"math"
	"math/cmplx"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
)

// Face is the part of a photo around a face, at about the resolution of the crops that are cut from it.
type Face struct {
	pixels        []byte // interleaved RGB
	width, height int
	crop          config.Input
	fromCrop      Similarity
	landmarks     Landmarks // in the aligned crop
	isReadyCrop   bool      // it has no surroundings, so its edge is repeated where a photo would end in black
}

// surroundings is how much wider than the crop a face is kept, for crops that are moved, turned or zoomed.
const surroundings = 1.6

// NewFace aligns a photo by its landmarks.
func NewFace(photo image.Image, landmarks Landmarks, crop config.Input) (*Face, error) {
	bounds := photo.Bounds()
	switch {
	case !landmarks.FormFace():
		return nil, errors.New("its landmarks do not form a face; the order is left eye, right eye, nose, left and right mouth corner, as seen in the image")
	case cmplx.Abs(Fit(arcFaceTemplate, landmarks).Scale) < 0.03:
		return nil, errors.New("its landmarks span about one pixel; they must be in pixels, not in shares of the image")
	case !landmarks.within(bounds):
		return nil, fmt.Errorf("its landmarks lie outside its %d×%d pixels", bounds.Dx(), bounds.Dy())
	}
	return DetectedFace(photo, Detection{Landmarks: landmarks}, crop), nil
}

// DetectedFace is NewFace without the checks that a user's landmarks need.
func DetectedFace(photo image.Image, d Detection, crop config.Input) *Face {
	toCrop := Fit(d.Landmarks, Template(crop))
	face := cutFace(photo, toCrop.Inverse(), crop)
	face.landmarks = toCrop.all(d.Landmarks)
	return face
}

// NewReadyFace takes a photo that is already a crop. One of a standard size is taken to follow that size's template,
// unless asItIs; any other is scaled to the crop's height and centred.
func NewReadyFace(photo image.Image, crop config.Input, asItIs bool) *Face {
	size := config.Input{Width: photo.Bounds().Dx(), Height: photo.Bounds().Dy()}
	scale := complex(float64(size.Height)/float64(crop.Height), 0)
	fromCrop := Similarity{scale, middle(size) - scale*middle(crop)}
	if !asItIs && size != crop && isStandardCrop(size) {
		fromCrop = Fit(Template(crop), Template(size))
	}
	face := cutFace(photo, fromCrop, crop)
	face.isReadyCrop, face.landmarks = true, Template(crop)
	return face
}

func cutFace(photo image.Image, fromCrop Similarity, crop config.Input) *Face {
	// Bilinear sampling would skip pixels of a large face, so it is first shrunk by a whole factor.
	factor := max(1, int(cmplx.Abs(fromCrop.Scale)+1e-6))
	centre := fromCrop.Apply(middle(crop))
	reach := surroundings * cmplx.Abs(fromCrop.Scale) * float64(max(crop.Width, crop.Height)) / 2
	bounds := photo.Bounds()
	region := image.Rect(int(real(centre)-reach), int(imag(centre)-reach), int(real(centre)+reach)+2, int(imag(centre)+reach)+2).
		Intersect(bounds.Sub(bounds.Min))

	face := &Face{crop: crop}
	face.shrink(imaging.Crop(photo, region.Add(bounds.Min)), factor)
	offset := float64(factor-1) / 2
	origin, f := complex(float64(region.Min.X)+offset, float64(region.Min.Y)+offset), complex(float64(factor), 0)
	face.fromCrop = Similarity{fromCrop.Scale / f, (fromCrop.Shift - origin) / f}
	return face
}

// shrink averages blocks of factor×factor pixels, which keeps the geometry exact where a resize would round it.
func (f *Face) shrink(source *image.NRGBA, factor int) {
	width, height := source.Rect.Dx(), source.Rect.Dy()
	f.width, f.height = (width+factor-1)/factor, (height+factor-1)/factor
	f.pixels = make([]byte, 0, 3*f.width*f.height)
	for top := 0; top < height; top += factor {
		for left := 0; left < width; left += factor {
			var r, g, b, count int
			for y := top; y < min(top+factor, height); y++ {
				row := source.Pix[y*source.Stride+4*left : y*source.Stride+4*min(left+factor, width)]
				for ; len(row) >= 4; row = row[4:] {
					r, g, b, count = r+int(row[0]), g+int(row[1]), b+int(row[2]), count+1
				}
			}
			if count > 1 {
				r, g, b = (r+count/2)/count, (g+count/2)/count, (b+count/2)/count
			}
			f.pixels = append(f.pixels, byte(r), byte(g), byte(b))
		}
	}
}

// LandmarksIn is where the landmarks appear in a view that is not mirrored.
func (f *Face) LandmarksIn(view View) Landmarks {
	landmarks := f.landmarks
	for i, z := range landmarks {
		landmarks[i] = view.showing(z)
	}
	return landmarks
}

// Render writes one view of the face into crop, as interleaved RGB.
func (f *Face) Render(view View, crop []byte) {
	out := crop
	for y := range f.crop.Height {
		for x := range f.crop.Width {
			z := view.source(complex(float64(x), float64(y)))
			if view.Mirror {
				z = complex(float64(f.crop.Width-1)-real(z), imag(z))
			}
			f.sample(f.fromCrop.Apply(z), out)
			out = out[3:]
		}
	}
	view.Look.apply(crop, f.crop)
}

func (f *Face) sample(at complex128, out []byte) {
	const one = 1 << 11 // fixed point
	floorX, floorY := math.Floor(real(at)), math.Floor(imag(at))
	x, y := int(floorX), int(floorY)
	right, down := int((real(at)-floorX)*one+0.5), int((imag(at)-floorY)*one+0.5)
	var a, b, c, d *[3]byte
	if x >= 0 && y >= 0 && x+1 < f.width && y+1 < f.height {
		upper := f.pixels[3*(y*f.width+x):]
		lower := upper[3*f.width:]
		a, b, c, d = (*[3]byte)(upper), (*[3]byte)(upper[3:]), (*[3]byte)(lower), (*[3]byte)(lower[3:])
	} else {
		a, b, c, d = f.pixel(x, y), f.pixel(x+1, y), f.pixel(x, y+1), f.pixel(x+1, y+1)
	}
	wa, wb, wc, wd := (one-right)*(one-down), right*(one-down), (one-right)*down, right*down
	for i := range 3 {
		out[i] = byte((wa*int(a[i]) + wb*int(b[i]) + wc*int(c[i]) + wd*int(d[i]) + one*one/2) >> 22)
	}
}

var black [3]byte

func (f *Face) pixel(x, y int) *[3]byte {
	insideX, insideY := min(max(x, 0), f.width-1), min(max(y, 0), f.height-1)
	if len(f.pixels) == 0 || !f.isReadyCrop && (insideX != x || insideY != y) {
		return &black
	}
	return (*[3]byte)(f.pixels[3*(insideY*f.width+insideX):])
}

// asymmetry is the mean difference between the face and its mirror image, which is least for a frontal face.
func (f *Face) asymmetry() float64 {
	plain, mirrored := make([]byte, f.crop.Bytes()), make([]byte, f.crop.Bytes())
	f.Render(View{}, plain)
	f.Render(View{Mirror: true}, mirrored)
	total := 0.0
	for i := range plain {
		total += math.Abs(float64(plain[i]) - float64(mirrored[i]))
	}
	return total / float64(255*len(plain))
}
