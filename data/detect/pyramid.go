package detect

import (
	"cmp"
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/internal/parallel"
)

// Sizes in the pixels that the network sees.
const (
	firstSide     = 320 // of the whole photo in the first look
	tileSide      = 896 // a larger picture is cut up, which bounds the memory
	tileOverlap   = 192 // more than any face that a coarser look could have missed
	unrivalled    = 48  // a face this large is clearly larger than any that were missed
	preciseSide   = 80  // a smaller face in a shrunken photo is looked at again, for exact landmarks
	closeUpSide   = 256
	doubtfulScore = 0.3
)

// findUpright looks at the whole photo shrunk, and then ever closer. The most prominent face comes first.
func (d *Detector) findUpright(photo image.Image, search Search) (found []align.Detection, err error) {
	longest := float64(max(photo.Bounds().Dx(), photo.Bounds().Dy()))
	finest := 1.0
	want := criteria{d.settings.MinScore, search.Steady}
	if search.MaxSide > 0 {
		finest = min(1, float64(search.MaxSide)/longest)
	}
	if search.Doubtful {
		want.minScore = doubtfulScore
	}
	for scale := min(firstSide/longest, finest); ; scale *= 4 {
		if scale > finest/1.5 && longest*scale > firstSide {
			scale = finest
		}
		seen, err := d.look(photo, scale, want)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 && longest*scale <= firstSide && !d.anySure(seen) {
			seen, err = d.stepBack(photo, seen, want)
			if err != nil {
				return nil, err
			}
		}
		found, err = d.addNew(found, seen, photo, scale, want)
		if err != nil {
			return nil, err
		}
		if scale >= finest || !search.All && slices.ContainsFunc(found, func(f align.Detection) bool { return f.Side()*scale >= unrivalled }) {
			break
		}
	}
	for i := 0; search.Steady && !search.Doubtful && i < len(found); i++ {
		if found[i], err = d.levelled(photo, found[i], want); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(found, func(a, b align.Detection) int {
		return cmp.Compare(b.Prominence(photo.Bounds()), a.Prominence(photo.Bounds()))
	})
	return found, nil
}

func (d *Detector) anySure(found []align.Detection) bool {
	return slices.ContainsFunc(found, func(f align.Detection) bool { return f.Score >= max(d.settings.MinScore, 0.8) })
}

// Resized returns a part of a photo at about a scale, and the map back to the photo.
func Resized(photo image.Image, part image.Rectangle, scale float64) (*image.NRGBA, align.Similarity) {
	photo, factor := media.Reduced(photo, 1/scale)
	if factor > 1 {
		part = image.Rectangle{part.Min.Div(factor), part.Max.Div(factor)}
		picture, back := Resized(photo, part, scale*float64(factor))
		return picture, back.Then(align.Enlargement(factor))
	}
	origin := complex(float64(part.Min.X), float64(part.Min.Y))
	part = part.Add(photo.Bounds().Min).Intersect(photo.Bounds())
	if scale == 1 || part.Empty() {
		return imaging.Crop(photo, part), align.Similarity{Scale: 1, Shift: origin}
	}
	width, height := max(1, int(math.Round(float64(part.Dx())*scale))), max(1, int(math.Round(float64(part.Dy())*scale)))
	zoom := complex(float64(max(part.Dx(), part.Dy()))/float64(max(width, height)), 0)
	return media.Shrink(photo, part, image.Pt(width, height)), align.Similarity{Scale: zoom, Shift: origin + (zoom-1)*(0.5+0.5i)}
}

func whole(photo image.Image) image.Rectangle { return image.Rectangle{Max: photo.Bounds().Size()} }

// look searches the photo at one scale, tile by tile.
func (d *Detector) look(photo image.Image, scale float64, want criteria) ([]align.Detection, error) {
	picture, back := Resized(photo, whole(photo), scale)
	var tiles []image.Rectangle
	for y := 0; y == 0 || y+tileOverlap < picture.Rect.Dy(); y += tileSide - tileOverlap {
		for x := 0; x == 0 || x+tileOverlap < picture.Rect.Dx(); x += tileSide - tileOverlap {
			tiles = append(tiles, image.Rect(x, y, x+tileSide, y+tileSide).Intersect(picture.Rect))
		}
	}
	byTile := make([][]align.Detection, len(tiles))
	err := parallel.For(len(tiles), func(i int) error {
		found, err := d.run(picture.SubImage(tiles[i]).(*image.NRGBA), want)
		for _, f := range found {
			f = f.Moved(align.Similarity{Scale: 1, Shift: complex(float64(tiles[i].Min.X), float64(tiles[i].Min.Y))})
			if f.Around(1.2).Intersect(picture.Rect).In(tiles[i]) { // a face that the tile cuts is whole in another
				byTile[i] = append(byTile[i], f.Moved(back))
			}
		}
		return err
	})
	return suppress(slices.Concat(byTile...)), err
}

// stepBack looks for a face that fills the frame, which the network knows only with room around it.
func (d *Detector) stepBack(photo image.Image, unsure []align.Detection, want criteria) ([]align.Detection, error) {
	const margin = closeUpSide / 4
	small, back := Resized(photo, whole(photo), float64(closeUpSide-2*margin)/float64(max(photo.Bounds().Dx(), photo.Bounds().Dy())))
	framed := imaging.Paste(imaging.New(closeUpSide, closeUpSide, color.Black), small, image.Pt(margin, margin))
	found, err := d.run(framed, want)
	for _, f := range found {
		unsure = append(unsure, f.Moved(align.Similarity{Scale: back.Scale, Shift: back.Apply(-margin - margin*1i)}))
	}
	return suppress(unsure), err
}

// addNew adds the faces that no coarser look has found, after a closer look at those that were small.
func (d *Detector) addNew(found, seen []align.Detection, photo image.Image, scale float64, want criteria) ([]align.Detection, error) {
	for _, f := range seen {
		if isAmong(f, found) {
			continue
		}
		if scale < 1 && f.Side()*scale < preciseSide {
			closer, isFace, err := d.lookAt(photo, f.Box, closeUpSide, want)
			if err != nil {
				return nil, err
			}
			if !isFace {
				continue
			}
			f = closer
		}
		if f.Prominence(photo.Bounds()) > 0 {
			found = append(found, f)
		}
	}
	return found, nil
}

func isAmong(face align.Detection, found []align.Detection) bool {
	return slices.ContainsFunc(found, func(f align.Detection) bool { return f.Shared(face.Box) > 0.5*min(face.Area(), f.Area()) })
}

// lookAt searches the room around a box, at no more than side×side pixels, for the face that overlaps it.
func (d *Detector) lookAt(photo image.Image, box align.Box, side int, want criteria) (_ align.Detection, isFace bool, err error) {
	const room = 2.2
	closeUp, back := Resized(photo, box.Around(room).Intersect(whole(photo)), min(1, float64(side-2)/(room*box.Side())))
	found, err := d.run(imaging.Paste(imaging.New(side, side, color.Black), closeUp, image.Point{}), want)
	for _, face := range moved(found, back) {
		if face.Overlap(box) > 0.3 {
			return face, true, err
		}
	}
	return align.Detection{}, false, err
}

// FindAgain looks only around the upright faces of a video's last frame, and gives those that are still there.
func (d *Detector) FindAgain(frame image.Image, known []align.Detection) (found []align.Detection, err error) {
	const stride, largestSide = 32, 192
	want := criteria{d.settings.MinScore, true}
	for _, last := range known {
		side := min(stride*int(math.Ceil(2.25*last.Side()/stride)), largestSide)
		face, isFace, err := d.lookAt(frame, last.Box, side, want)
		if err != nil {
			return nil, err
		}
		if !isFace || isAmong(face, found) || face.Prominence(frame.Bounds()) == 0 {
			continue
		}
		if face, err = d.levelled(frame, face, want); err != nil {
			return nil, err
		}
		found = append(found, face)
	}
	return found, nil
}
