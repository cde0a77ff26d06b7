package align

import (
	"errors"
	"fmt"
	"image"
	"math"
	"math/cmplx"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/internal/quality"
)

// Face is the part of a photo around a face, at about the resolution of the crops that are cut from it.
type Face struct {
	Detected *Detection     // in the photo; nil for a ready crop or given landmarks
	Among    int            // how many faces it was the main one of, if several
	Rating   quality.Rating // only from a loader that rates

	pixels        []byte // interleaved RGB, with slack
	width, height int
	crop          config.Input
	fromCrop      Similarity // to the pixels that are kept
	inPicture     Similarity // from the crop to the photo
	beyond        byte       // the grey level outside the photo
	landmarks     Landmarks  // in the aligned crop
	isReadyCrop   bool       // it has no surroundings, so its edge is repeated where a photo would end in black
}

// surroundings is how much wider than the crop a face is kept, for crops that are moved, turned or zoomed.
const surroundings = 1.6

// NewFace aligns a photo by its landmarks.
func NewFace(photo image.Image, landmarks Landmarks, crop config.Input) (*Face, error) {
	bounds := photo.Bounds()
	switch {
	case !landmarks.FormFace():
		return nil, errors.New("its landmarks do not form a face; the order is left eye, right eye, nose, left and right mouth corner, as seen in the image")
	case cmplx.Abs(Fit(ArcFaceTemplate, landmarks).Scale) < 0.03:
		return nil, errors.New("its landmarks span about one pixel; they must be in pixels, not in shares of the image")
	case !landmarks.Within(bounds):
		return nil, fmt.Errorf("its landmarks lie outside its %d×%d pixels", bounds.Dx(), bounds.Dy())
	}
	return alignedFace(photo, landmarks, crop), nil
}

// DetectedFace is NewFace without the checks that a user's landmarks need.
func DetectedFace(photo image.Image, d Detection, crop config.Input) *Face {
	face := alignedFace(photo, d.Landmarks, crop)
	face.Detected = &d
	return face
}

func alignedFace(photo image.Image, landmarks Landmarks, crop config.Input) *Face {
	toCrop := Fit(landmarks, Template(crop))
	face := cutFace(photo, toCrop.Inverse(), crop)
	face.landmarks = toCrop.ApplyAll(landmarks)
	// Models learn narrow black edges. A wide black frame makes all close-ups look alike to them, and grey does so least.
	if shareOutside(photo.Bounds(), face.inPicture, crop) > 1.0/3 {
		face.beyond = 128
	}
	return face
}

// shareOutside is how much of a crop lies outside its photo.
func shareOutside(bounds image.Rectangle, inPicture Similarity, crop config.Input) float64 {
	const steps = 16
	outside := 0
	for i := range steps * steps {
		x := (float64(i%steps) + 0.5) * float64(crop.Width) / steps
		y := (float64(i/steps) + 0.5) * float64(crop.Height) / steps
		at := inPicture.Apply(complex(x, y))
		if real(at) < 0 || imag(at) < 0 || real(at) > float64(bounds.Dx()) || imag(at) > float64(bounds.Dy()) {
			outside++
		}
	}
	return float64(outside) / (steps * steps)
}

// NewReadyFace takes a photo that is already a crop. One of a standard size is taken to follow that size's template,
// unless asItIs; any other is scaled to the crop's height and centred.
func NewReadyFace(photo image.Image, crop config.Input, asItIs bool) *Face {
	size := SizeOf(photo)
	fromCrop := scaledToHeight(size, crop)
	if !asItIs && size != crop && IsStandardCrop(size) {
		fromCrop = Fit(Template(crop), Template(size))
	}
	face := cutFace(photo, fromCrop, crop)
	face.isReadyCrop = true
	face.landmarks = Template(crop)
	return face
}

// TemplateIn is where the landmarks should lie in a picture that is taken as a crop, as it is.
func TemplateIn(picture, crop config.Input) Landmarks {
	return scaledToHeight(picture, crop).ApplyAll(Template(crop))
}

// scaledToHeight maps a crop to the middle of a picture, at the picture's full height.
func scaledToHeight(size, crop config.Input) Similarity {
	scale := complex(float64(size.Height)/float64(crop.Height), 0)
	return Similarity{scale, middle(size) - scale*middle(crop)}
}

func cutFace(photo image.Image, fromCrop Similarity, crop config.Input) *Face {
	face := &Face{crop: crop, inPicture: fromCrop}
	photo, reduction := media.Reduced(photo, cmplx.Abs(fromCrop.Scale)+1e-6)
	fromCrop = fromCrop.Then(Enlargement(reduction).Inverse())
	// Bilinear sampling would skip pixels of a large face, so it is first shrunk by a whole factor.
	factor := max(1, int(cmplx.Abs(fromCrop.Scale)+1e-6))
	centre := fromCrop.Apply(middle(crop))
	reach := surroundings * cmplx.Abs(fromCrop.Scale) * float64(max(crop.Width, crop.Height)) / 2
	bounds := photo.Bounds()
	region := image.Rect(int(real(centre)-reach), int(imag(centre)-reach), int(real(centre)+reach)+2, int(imag(centre)+reach)+2).
		Intersect(bounds.Sub(bounds.Min))

	if plain, isPlain := photo.(*image.NRGBA); isPlain {
		face.shrink(plain.SubImage(region.Add(bounds.Min)).(*image.NRGBA), factor)
	} else {
		face.shrink(imaging.Crop(photo, region.Add(bounds.Min)), factor)
	}
	fromCrop.Shift -= complex(float64(region.Min.X), float64(region.Min.Y))
	face.fromCrop = fromCrop.Then(Enlargement(factor).Inverse())
	return face
}

// shrink averages blocks of factor×factor pixels, which keeps the geometry exact where a resize would round it.
func (f *Face) shrink(source *image.NRGBA, factor int) {
	width, height := source.Rect.Dx(), source.Rect.Dy()
	f.width, f.height = (width+factor-1)/factor, (height+factor-1)/factor
	if factor == 1 {
		f.pixels = withoutAlpha(source)
		return
	}
	f.pixels = make([]byte, 0, 3*f.width*f.height+slack)
	for top := 0; top < height; top += factor {
		for left := 0; left < width; left += factor {
			var r, g, b, count int
			for y := top; y < min(top+factor, height); y++ {
				row := source.Pix[y*source.Stride+4*left : y*source.Stride+4*min(left+factor, width)]
				for ; len(row) >= 4; row = row[4:] {
					r += int(row[0])
					g += int(row[1])
					b += int(row[2])
					count++
				}
			}
			f.pixels = append(f.pixels, byte((r+count/2)/count), byte((g+count/2)/count), byte((b+count/2)/count))
		}
	}
}

// Bytes is the memory that its pixels take.
func (f *Face) Bytes() int { return len(f.pixels) }

// LandmarksIn is where the landmarks appear in a view that is not mirrored.
func (f *Face) LandmarksIn(view View) Landmarks {
	landmarks := f.landmarks
	for i, z := range landmarks {
		landmarks[i] = view.Showing(z)
	}
	return landmarks
}

// Asymmetry is the mean difference between the face and its mirror image, which is least for a frontal face.
func (f *Face) Asymmetry() float64 {
	plain := make([]byte, f.crop.Bytes())
	mirrored := make([]byte, f.crop.Bytes())
	f.Render(View{}, plain)
	f.Render(View{Mirror: true}, mirrored)
	total := 0.0
	for i := range plain {
		total += math.Abs(float64(plain[i]) - float64(mirrored[i]))
	}
	return total / float64(255*len(plain))
}
