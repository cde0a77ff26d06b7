package train

import (
	"fmt"
	"math"

	"github.com/gridface/gridface/cluster"
	"github.com/gridface/gridface/tensor"
)

// meter leaves each step's figures on the device until they are logged, so that a step never waits for a GPU.
type meter struct {
	names   []string
	vectors []tensor.Tensor // joined, they have a value for each name
	steps   int
}

// add takes a part of each named figure. The vector may be absent.
func (m *meter) add(s *tensor.Scope, names []string, vector tensor.Tensor) {
	if vector.Defined() {
		m.names = append(m.names, names...)
		m.vectors = append(m.vectors, vector.Clone(s).Keep(s)) // a graph would overwrite it
	}
}

func asVector(s *tensor.Scope, scalars ...tensor.Tensor) tensor.Tensor {
	return s.With(tensor.Inference, func(s *tensor.Scope) tensor.Tensor {
		parts := make([]tensor.Tensor, len(scalars))
		for i, scalar := range scalars {
			parts[i] = scalar.Reshape(s, 1)
		}
		return tensor.Concat(s, 0, parts...)
	})
}

// take returns the means since the last call, with the parts of all processes.
func (m *meter) take(s *tensor.Scope, group *cluster.Group) map[string]float64 {
	defer m.reset()
	own := map[string]float64{}
	for i, value := range tensor.Concat(s, 0, m.vectors...).Floats(s) {
		own[m.names[i]] += float64(value) / float64(m.steps)
	}
	parts, err := cluster.Exchange(group, own)
	if err != nil {
		tensor.Fail("%w", err)
	}
	means := map[string]float64{}
	for _, part := range parts {
		for name, mean := range part {
			means[name] += mean
		}
	}
	return means
}

func (m *meter) reset() {
	for _, vector := range m.vectors {
		vector.Close()
	}
	*m = meter{}
}

// diagnose says what is wrong with a run, if anything, and whether it is past recovery.
func diagnose(means map[string]float64) (problem string, hopeless bool) {
	for _, mean := range means {
		if math.IsNaN(mean) || math.IsInf(mean, 0) {
			return "the loss is not finite. Lower train.learning_rate, or set precision=fp32", true
		}
	}
	if coverage, measured := means[coverageFigure]; measured && coverage < 0.15 {
		return fmt.Sprintf("the warp has collapsed: it reads %.0f%% of each face. Lower train.rates.rectifier or loss.prior, "+
			"or raise loss.undo; the recipe small suits small data", 100*max(coverage, 0)), false
	}
	if spread, measured := means[spreadFigure]; measured && spread < 1e-3 {
		return fmt.Sprintf("the embeddings have collapsed: all faces get nearly one vector (variance %.1e). "+
			"Lower train.learning_rate, and check that the photos differ", spread), false
	}
	return "", false
}
