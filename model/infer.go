package model

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gridface/gridface/iagg"
	"github.com/gridface/gridface/tensor"
)

// Inference on plain Go values. Faces are interleaved RGB crops, one after another.

// ErrNotFinite means that a model computed NaN or infinity.
var ErrNotFinite = errors.New("the model's output is not finite: its weights are broken")

// BatchSize is how many faces go through the network at once. On a CPU, more would fall out of the cache.
func (m *Model) BatchSize() int {
	const most, pixelsPerThread = 256, 8 * 128 * 128
	if m.Device != tensor.CPU {
		return most
	}
	return min(max(tensor.Threads()*pixelsPerThread/(m.Input.Width*m.Input.Height), 4), most)
}

// FrameFeatures gives the backbone's features of each face. With mirror, they are averaged with the mirror image's.
func (m *Model) FrameFeatures(faces []byte, mirror bool) (features [][]float32, err error) {
	for batch := range slices.Chunk(faces, m.BatchSize()*m.Input.Bytes()) {
		err = m.Run(tensor.Inference, func(s *tensor.Scope) {
			pixels := s.Pixels(batch, m.Input.Height, m.Input.Width)
			result := m.replayedFeatures(s, pixels)
			if mirror {
				plain := result.Clone(s)
				result = plain.Add(s, m.replayedFeatures(s, pixels.Flip(s, 2))).Over(s, 2)
			}
			features = append(features, finiteRows(s, result)...)
		})
		if err != nil {
			return nil, err
		}
	}
	return features, nil
}

// replayedFeatures hold until the next call.
func (m *Model) replayedFeatures(s *tensor.Scope, pixels tensor.Tensor) (features tensor.Tensor) {
	inputs := []tensor.Tensor{pixels}
	m.graphs.Run(s, inputs, func(pass *tensor.Pass) {
		features = pass.Segment(s, inputs, func(s *tensor.Scope, in []tensor.Tensor) []tensor.Tensor {
			return []tensor.Tensor{m.Features(s, in[0].AsImages(s))}
		})[0]
	})
	return features
}

func finiteRows(s *tensor.Scope, matrix tensor.Tensor) [][]float32 {
	values := matrix.Floats(s)
	if slices.ContainsFunc(values, func(v float32) bool { return math.IsNaN(float64(v - v)) }) {
		tensor.Fail("%w", ErrNotFinite)
	}
	return slices.Collect(slices.Chunk(values, matrix.Size(1)))
}

// Dot is the cosine, for unit vectors.
func Dot(a, b []float32) (sum float64) {
	for i, value := range a {
		sum += float64(value) * float64(b[i])
	}
	return sum
}

// Add adds a vector to a sum, in place.
func Add(sum, vector []float32) {
	for d, value := range vector {
		sum[d] += value
	}
}

// Mean is a sum of so many vectors, divided by their number. That of none is zero.
func Mean(sum []float32, count int) []float32 {
	mean := slices.Clone(sum)
	for i := range mean {
		mean[i] /= float32(max(count, 1))
	}
	return mean
}

// Length is the Euclidean one.
func Length(vector []float32) float64 { return math.Sqrt(Dot(vector, vector)) }

// Unit scales a copy of a vector to length 1. A zero vector stays zero.
func Unit(vector []float32) []float32 {
	unit := make([]float32, len(vector))
	length := max(Length(vector), 1e-12)
	for i, v := range vector {
		unit[i] = float32(float64(v) / length)
	}
	return unit
}

// Pooled is the result for one set.
type Pooled struct {
	Vector  []float32 // of unit length
	Weights []float32 // each frame's share
	Err     error     // why the set has no vector
}

func (m *Model) checkSet(frames int, varied bool) error {
	switch needed := m.Aggregator.Traits().MinFrames; {
	case frames == 0:
		return errors.New("it has no readable frame")
	case frames < needed:
		return fmt.Errorf("the paper's aggregator needs a set of at least %d frames, and this has %d", needed, frames)
	case needed > 1 && !varied:
		return errors.New("its frames are identical, and the paper's aggregator sees only their differences")
	}
	return nil
}

// differFrom allows for rounding, which can differ between the places in a batch.
func differFrom(first []float32, frames [][]float32) bool {
	return slices.ContainsFunc(frames, func(frame []float32) bool {
		return !slices.EqualFunc(frame, first, func(a, b float32) bool { return math.Abs(float64(a-b)) <= 1e-4*(1+math.Abs(float64(a))) })
	})
}

// PartFrames is about how many frames are aggregated at once.
const PartFrames = 512

// Pool aggregates the features of each set's frames.
func (m *Model) Pool(sets [][][]float32) ([]Pooled, error) {
	results := make([]Pooled, len(sets))
	var short []int
	for i, frames := range sets {
		results[i].Err = m.checkSet(len(frames), len(frames) > 0 && differFrom(frames[0], frames))
		switch {
		case results[i].Err != nil:
		case len(frames) == 1:
			results[i] = Pooled{Vector: Unit(frames[0]), Weights: []float32{1}}
		case len(frames) <= PartFrames:
			short = append(short, i)
		default:
			stream := m.NewStream(len(frames), true)
			if err := stream.Add(frames...); err != nil {
				return nil, err
			}
			pooled, err := stream.Finish()
			if err != nil {
				return nil, err
			}
			results[i] = pooled
		}
	}
	// Sets of like length waste little on padding.
	slices.SortStableFunc(short, func(a, b int) int { return len(sets[a]) - len(sets[b]) })
	for group := range slices.Chunk(short, 32) {
		if err := m.poolTogether(sets, group, results); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (m *Model) poolTogether(sets [][][]float32, group []int, results []Pooled) error {
	var frames [][]float32
	var lengths []int
	for _, i := range group {
		frames = append(frames, sets[i]...)
		lengths = append(lengths, len(sets[i]))
	}
	return tensor.Run(m.Device, tensor.Inference, func(s *tensor.Scope) {
		padded := iagg.Pad(s, Matrix(s, frames), lengths)
		vectors := finiteRows(s, iagg.Forward(s, m.Aggregator, padded).Unit(s))
		weights := finiteRows(s, m.Aggregator.Weigh(s, padded).Flatten(s, 1, 2))
		for row, i := range group {
			results[i] = Pooled{Vector: vectors[row], Weights: shares(weights[row][:lengths[row]])}
		}
	})
}

// Matrix makes a tensor of equally long rows.
func Matrix(s *tensor.Scope, rows [][]float32) tensor.Tensor {
	return s.Floats(slices.Concat(rows...), len(rows), len(rows[0]))
}

func shares(weights []float32) []float32 {
	var total float64
	for _, w := range weights {
		total += float64(w)
	}
	for i, w := range weights {
		weights[i] = float32(float64(w) / total)
	}
	return weights
}

// Classify gives the probability of each of the model's classes, for each set's frame features.
func (m *Model) Classify(frames [][]float32) (probabilities []float32, err error) {
	if len(m.Classes) == 0 {
		return nil, errors.New("the model has no classifier: train it with loss softmax on data that has a folder named unknown")
	}
	if err := m.checkSet(len(frames), len(frames) > 0 && differFrom(frames[0], frames)); err != nil {
		return nil, err
	}
	err = tensor.Run(m.Device, tensor.Inference, func(s *tensor.Scope) {
		logits := m.Classifier.Forward(s, iagg.Forward(s, m.Aggregator, iagg.Whole(s, Matrix(s, frames).Unsqueeze(s, 0))))
		probabilities = shares(finiteRows(s, logits.Sub(s, logits.Max(s, 1)).Exp(s))[0])
	})
	return probabilities, err
}

// Straighten returns the rectified faces, and for each face the corners of its cells as Homographies.Corners lays them out.
func (m *Model) Straighten(faces []byte) (rectified []byte, corners [][]float32, err error) {
	if m.Rectifier == nil {
		return nil, nil, errors.New("the model has no rectifier; `gridface finetune --set rectifier.grid=8` adds one")
	}
	err = m.Run(tensor.Inference, func(s *tensor.Scope) {
		images := s.Images(faces, m.Input.Height, m.Input.Width)
		homographies := m.Rectifier.Forward(s, images)
		corners = finiteRows(s, homographies.Corners(s).Flatten(s, 1, -1))
		rectified = homographies.Warp(s, images).Plus(s, 0.5).To(s, tensor.Uint8).Permute(s, 0, 2, 3, 1).Array(s).Bytes
	})
	return rectified, corners, err
}
