package eval

import (
	"fmt"

	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

// Pooling is a way to compare sets.
type Pooling string

// The poolings.
const (
	ByModel      Pooling = "model"      // its aggregator
	ByMean       Pooling = "mean"       // of the unit vectors
	ByMedia      Pooling = "media"      // the mean within each video or still, and then over them
	ByPairs      Pooling = "pairs"      // the mean cosine over all pairs of frames
	ByFirst      Pooling = "first"      // one frame
	ByCovariance Pooling = "covariance" // with the Log-Euclidean distance
	ByGrassmann  Pooling = "grassmann"  // with the projection distance
)

// Poolings lists them all.
var Poolings = []Pooling{ByModel, ByMean, ByMedia, ByPairs, ByFirst, ByCovariance, ByGrassmann}

// The baselines' settings, for unit frame features.
const (
	covarianceRidge = 1e-3
	grassmannRank   = 4
)

// pool gives each item a vector. With ByModel it also returns the frames' weights.
func (r *run) pool(by Pooling) (vectors Vectors, weights [][]float32, err error) {
	vectors = Vectors{Rows: make([][]float32, len(r.frames)), ByDistance: by == ByCovariance || by == ByGrassmann}
	if by == ByModel {
		pooled, err := r.Model.Pool(r.frames)
		for i, set := range pooled {
			if set.Err != nil {
				return vectors, nil, fmt.Errorf("%s: %w; choose another --pooling", r.Items[i].Name, set.Err)
			}
			vectors.Rows[i] = set.Vector
			weights = append(weights, set.Weights)
		}
		return vectors, weights, err
	}
	err = tensor.Run(r.Model.Device, tensor.Inference, func(s *tensor.Scope) {
		// The logarithm of the ridge alone is common to all sets, and would drown their differences in float32.
		var ridgeAlone tensor.Tensor
		if by == ByCovariance {
			ridgeAlone = iagg.LogCovariance(s, s.Zeros(1, r.Model.Card.Backbone.Features), covarianceRidge)
		}
		for i, frames := range r.frames {
			s.In(tensor.Inference, func(s *tensor.Scope) {
				switch by {
				case ByFirst:
					vectors.Rows[i] = model.Unit(frames[0])
				case ByCovariance:
					vectors.Rows[i] = iagg.LogCovariance(s, model.Matrix(s, frames).Unit(s), covarianceRidge).Sub(s, ridgeAlone).Floats(s)
				case ByGrassmann:
					vectors.Rows[i] = iagg.GrassmannPoint(s, model.Matrix(s, frames).Unit(s), grassmannRank).Floats(s)
				default:
					vectors.Rows[i] = r.average(by, r.Items[i], frames)
				}
			})
		}
	})
	return vectors, nil, err
}

// average serves ByMean, ByMedia and ByPairs.
func (r *run) average(by Pooling, item Item, frames [][]float32) []float32 {
	sum := make([]float32, len(frames[0]))
	inMedia := map[string]float32{}
	for _, media := range item.Media {
		inMedia[media]++
	}
	for i, frame := range frames {
		weight := 1 / float32(len(frames))
		if by == ByMedia && item.Media != nil {
			weight /= inMedia[item.Media[i]]
		}
		if by == ByMedia && r.Quality != nil { // as insightface does, with the features' own lengths
			weight *= r.Quality[item.Photos[i]]
		} else {
			frame = model.Unit(frame)
		}
		for j, value := range frame {
			sum[j] += weight * value
		}
	}
	if by == ByPairs {
		return sum
	}
	return model.Unit(sum)
}
