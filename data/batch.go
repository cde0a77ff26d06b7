package data

import (
	"errors"
	"slices"

	"github.com/gridface/gridface/config"
)

// Shot is one view of one photo.
type Shot struct {
	Photo *Photo
	View  View
}

// Plan lists what a batch will show. Samplers make it from the seed and the step alone, without reading any file.
type Plan struct {
	Shots   []Shot
	Labels  []int // one for each photo, or for each set
	Lengths []int // of the sets, whose shots follow one another; nil for photos
}

// Sets cuts the shots into their sets.
func (p Plan) Sets() (sets [][]Shot) {
	shots := p.Shots
	for _, length := range p.Lengths {
		sets, shots = append(sets, shots[:length]), shots[length:]
	}
	return sets
}

// Slice keeps the photos or sets from first up to end.
func (p Plan) Slice(first, end int) Plan {
	if p.Lengths == nil {
		return Plan{Shots: p.Shots[first:end], Labels: p.Labels[first:end]}
	}
	return Plan{slices.Concat(p.Sets()[first:end]...), p.Labels[first:end], p.Lengths[first:end]}
}

// Without drops the photos or sets that have a failed shot, from the plan and from its rendered pixels.
func (p Plan) Without(failures []error, pixels []byte) (kept Plan, keptPixels []byte) {
	if errors.Join(failures...) == nil {
		return p, pixels
	}
	size, first := len(pixels)/len(p.Shots), 0
	for i := range p.Labels {
		item := p.Slice(i, i+1)
		end := first + len(item.Shots)
		if errors.Join(failures[first:end]...) == nil {
			kept = Plan{append(kept.Shots, item.Shots...), append(kept.Labels, item.Labels...), append(kept.Lengths, item.Lengths...)}
			keptPixels = append(keptPixels, pixels[first*size:end*size]...)
		}
		first = end
	}
	return kept, keptPixels
}

// Render draws the shots as interleaved RGB crops, one after another. The errors are by shot, and mostly nil.
func (l *Loader) Render(shots []Shot) (pixels []byte, failures []error) {
	size := l.Crop.Bytes()
	pixels, failures = make([]byte, len(shots)*size), make([]error, len(shots))
	// Consecutive views of a photo, as in a simulated clip, share one decoding.
	var starts []int
	for i := range shots {
		if i == 0 || shots[i].Photo != shots[i-1].Photo {
			starts = append(starts, i)
		}
	}
	_ = Parallel(len(starts), func(run int) error { // failures are by shot
		photo := shots[starts[run]].Photo
		face, err := l.Load(*photo)
		for i := starts[run]; i < len(shots) && shots[i].Photo == photo; i++ {
			if failures[i] = err; err == nil {
				face.Render(shots[i].View, pixels[i*size:][:size])
			}
		}
		return nil
	})
	return pixels, failures
}

// RenderReadable is Render without the shots that fail.
func (l *Loader) RenderReadable(shots []Shot) (pixels []byte, skipped []error) {
	all, failures := l.Render(shots)
	for i, failure := range failures {
		if failure != nil {
			skipped = append(skipped, failure)
		} else {
			pixels = append(pixels, all[i*l.Crop.Bytes():][:l.Crop.Bytes()]...)
		}
	}
	return pixels, skipped
}

// Misaligned shows a photo under landmark noise. The same photo and seed always get the same error.
func Misaligned(photo *Photo, crop config.Input, noise float64, seed uint64) Shot {
	return Shot{photo, View{Misalignment: Misalign(Random(seed, photo.Name, int(photo.record.offset)), crop, noise)}}
}
