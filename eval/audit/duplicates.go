package audit

import (
	"context"
	"image"
	"math"
	"slices"

	"github.com/kovidgoyal/imaging"
	"gonum.org/v1/gonum/stat"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/eval"
)

// findDuplicates pairs each photo with the earlier one that is most like it, and then compares their pixels.
func (a *auditor) findDuplicates(ctx context.Context) (findings []Finding, err error) {
	const leastScore = 0.9
	photos := slices.DeleteFunc(slices.Clone(a.faces), func(f face) bool { return isFrame(f.photo) })
	var vectors eval.Vectors
	for _, f := range photos {
		vectors.Rows = append(vectors.Rows, f.vector)
	}
	earlier, best := make([]int, len(photos)), make([]float32, len(photos))
	err = eval.AllPairs(ctx, a.judge.Model.Device, vectors, make([]int, len(photos))).Each(func(item, first int, scores []float32) {
		for offset, score := range scores {
			if score > best[first+offset] {
				earlier[first+offset], best[first+offset] = item, score
			}
		}
	})
	for i := 0; i < len(photos) && err == nil; i++ {
		pair := []data.Photo{photos[i].photo, photos[earlier[i]].photo}
		if best[i] >= leastScore && a.areCopies(pair) {
			findings = append(findings, Finding{Kind: Duplicate, Path: pair[0].String(), Other: pair[1].String(), Score: float64(best[i]), Shown: pair})
		}
		err = ctx.Err()
	}
	slices.SortStableFunc(findings, bySurest)
	return findings, err
}

// areCopies compares the whole pictures, which a copy keeps if it is resized, brightened or saved again;
// and then the crops, which it keeps if it is cut.
func (a *auditor) areCopies(pair []data.Photo) bool {
	const ofWholes, ofCrops = 0.995, 0.98
	if correlation(slices.Concat(thumbnail(pair[0]), thumbnail(pair[1]))) >= ofWholes {
		return true
	}
	crops, skipped := a.judge.Loader.RenderReadable([]data.Shot{{Photo: &pair[0]}, {Photo: &pair[1]}})
	return skipped == nil && correlation(crops) >= ofCrops
}

// thumbnail is black for a photo that can no longer be read, and so correlates with nothing.
func thumbnail(photo data.Photo) []byte {
	const side = 48
	pixels := make([]byte, 3*side*side)
	_ = photo.WithPicture(func(picture image.Image, _ []byte) error {
		picture, _ = media.Reduced(picture, math.MaxUint8)
		copy(pixels, imaging.AsRGBData8(imaging.Resize(picture, side, side, imaging.Linear)))
		return nil
	})
	return pixels
}

// correlation is that of the two halves of some pixels.
func correlation(pixels []byte) float64 {
	levels := make([]float64, len(pixels))
	for i, level := range pixels {
		levels[i] = float64(level)
	}
	return stat.Correlation(levels[:len(levels)/2], levels[len(levels)/2:], nil)
}
