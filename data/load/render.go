package load

import (
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/parallel"
)

// Render draws the shots as interleaved RGB crops, one after another. The errors are by shot, and mostly nil.
func (l *Loader) Render(shots []data.Shot) (pixels []byte, failures []error) {
	size := l.Crop.Bytes()
	pixels = make([]byte, len(shots)*size)
	failures = make([]error, len(shots))
	// Consecutive views of a photo, as in a simulated clip, share one decoding.
	var starts []int
	for i := range shots {
		if i == 0 || shots[i].Photo != shots[i-1].Photo {
			starts = append(starts, i)
		}
	}
	_ = parallel.For(len(starts), func(run int) error { // failures are by shot
		photo := shots[starts[run]].Photo
		face, err := l.Load(*photo)
		for i := starts[run]; i < len(shots) && shots[i].Photo == photo; i++ {
			failures[i] = err
			if err == nil {
				face.Render(shots[i].View, pixels[i*size:][:size])
			}
		}
		return nil
	})
	return pixels, failures
}

// RenderReadable is Render without the shots that fail.
func (l *Loader) RenderReadable(shots []data.Shot) (pixels []byte, skipped []error) {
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
