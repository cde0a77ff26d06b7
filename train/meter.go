package train

import (
	"github.com/gridface/gridface/internal/cluster"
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
	parts, err := cluster.AllGather(group, own)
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
