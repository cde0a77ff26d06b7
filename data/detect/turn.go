package detect

import (
	"image"
	"image/color"
	"math"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/media"
)

// The network also finds faces that lie on their side or head, but gives them the landmarks of an upright face.
// Such faces score up to about 0.9, and upright ones about 0.05 more.
const (
	surelyUpright = 0.91
	leastTurned   = 0.89 // what a face must score after a turn
	turnGain      = 0.02 // and by how much more than before it
	turnSide      = 1280 // turns are tried on a copy of at most this size
)

// Find gives a photo's faces, the most prominent first. In a photo that is sideways or upside down,
// the landmarks are too, so that alignment turns the face upright.
func (d *Detector) Find(photo image.Image, search Search) ([]align.Detection, error) {
	found, err := d.findUpright(photo, search)
	if err != nil || search.Doubtful || bestScore(found) >= surelyUpright {
		return found, err
	}
	quarters, err := d.bestTurn(photo, search, scoreToTurn(found))
	if err != nil || quarters == 0 {
		return found, err
	}
	turnedPhoto, back := turned(photo, quarters)
	found, err = d.findUpright(turnedPhoto, search)
	return moved(found, back), err
}

// bestTurn gives the quarter turns after which a face scores highest, or 0 if none scores enough.
func (d *Detector) bestTurn(photo image.Image, search Search, enough float64) (best int, err error) {
	side := turnSide
	if search.MaxSide > 0 { // a video pays for this in every frame without a face
		side = firstSide
	}
	small := photo
	if longest := max(photo.Bounds().Dx(), photo.Bounds().Dy()); longest > side {
		small, _ = Resized(photo, whole(photo), float64(side)/float64(longest))
	}
	for quarters := 1; quarters < 4; quarters++ {
		turnedPhoto, _ := turned(small, quarters)
		found, err := d.findUpright(turnedPhoto, Search{})
		if err != nil {
			return 0, err
		}
		if score := bestScore(found); score >= enough {
			best = quarters
			enough = score
		}
	}
	return best, nil
}

func bestScore(found []align.Detection) (best float64) {
	for _, face := range found {
		best = math.Max(best, face.Score)
	}
	return best
}

// turned returns a photo after one to three quarter turns to the left, and the map back to the photo.
func turned(photo image.Image, quarters int) (image.Image, align.Similarity) {
	right, bottom := float64(photo.Bounds().Dx()-1), float64(photo.Bounds().Dy()-1)
	photo = media.Whole(photo)
	switch quarters {
	case 1:
		return imaging.Rotate90(photo), align.Similarity{Scale: 1i, Shift: complex(right, 0)}
	case 2:
		return imaging.Rotate180(photo), align.Similarity{Scale: -1, Shift: complex(right, bottom)}
	}
	return imaging.Rotate270(photo), align.Similarity{Scale: -1i, Shift: complex(0, bottom)}
}

// Glance gives the faces of a small picture, however doubtful, from one look in the turn that suits it best.
func (d *Detector) Glance(picture image.Image) ([]align.Detection, error) {
	const margin = 8 // the network needs some room around a face
	size := picture.Bounds().Size()
	framed := imaging.Paste(imaging.New(size.X+2*margin, size.Y+2*margin, color.Black), picture, image.Pt(margin, margin))
	want := criteria{minScore: doubtfulScore, steady: true}
	found, err := d.run(framed, want)
	if err != nil {
		return nil, err
	}
	back := align.Similarity{Scale: 1}
	enough := scoreToTurn(found)
	for quarters := 1; quarters < 4 && bestScore(found) < surelyUpright; quarters++ {
		turnedPicture, turnedBack := turned(framed, quarters)
		seen, err := d.run(imaging.AsNRGBA(turnedPicture), want)
		if err != nil {
			return nil, err
		}
		if bestScore(seen) >= enough {
			found = seen
			back = turnedBack
			enough = bestScore(seen)
		}
	}
	back.Shift -= margin + margin*1i
	return moved(found, back), nil
}

// scoreToTurn is what a face must score after a turn, to be preferred to those that were found without one.
func scoreToTurn(upright []align.Detection) float64 {
	return max(leastTurned, bestScore(upright)+turnGain)
}

func moved(found []align.Detection, by align.Similarity) []align.Detection {
	for i := range found {
		found[i] = found[i].Moved(by)
	}
	return found
}
