package export

import (
	"math"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// newRecrop cuts a model's faces from crops of another size, as align.NewReadyFace does.
// Templates differ by a zoom and a shift, so that takes one matrix for the rows and one for the columns.
func newRecrop(b nn.Builder, from, to config.Input) nn.Layer {
	if from == to {
		return nn.Same
	}
	fit := align.Fit(align.Template(to), align.Template(from))
	zoom := real(fit.Scale)
	rows := b.Constant("rows", resampling(from.Height, to.Height, zoom, imag(fit.Shift)), from.Height, to.Height)
	columns := b.Constant("columns", resampling(from.Width, to.Width, zoom, real(fit.Shift)), from.Width, to.Width)
	return nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
		return x.MatMul(s, columns).T(s).MatMul(s, rows).T(s)
	})
}

// resampling is the matrix [from, to] that averages blocks of whole pixels, and reads between them linearly.
func resampling(from, to int, zoom, shift float64) []float32 {
	factor := max(1, int(zoom+1e-6))
	lastBlock := (from - 1) / factor
	weights := make([]float32, from*to)
	for target := range to {
		position := (zoom*float64(target) + shift - float64(factor-1)/2) / float64(factor)
		before := math.Floor(position)
		for next, share := range []float64{before + 1 - position, position - before} {
			first := min(max(int(before)+next, 0), lastBlock) * factor
			end := min(first+factor, from)
			for source := first; source < end; source++ {
				weights[source*to+target] += float32(share / float64(end-first))
			}
		}
	}
	return weights
}
