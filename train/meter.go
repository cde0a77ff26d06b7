package train

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gridface/gridface/cluster"
	"github.com/gridface/gridface/tensor"
)

// figure is a part of something that is measured in each step.
type figure struct {
	name  string
	value tensor.Tensor
}

// meter adds up figures on the device, so that a step never waits for a GPU.
type meter struct {
	sums  map[string]tensor.Tensor
	steps int
}

func (m *meter) add(s *tensor.Scope, figures ...figure) {
	s.In(tensor.Inference, func(s *tensor.Scope) {
		for _, f := range figures {
			sum := f.value.Detach(s).Reshape(s, 1)
			if earlier, found := m.sums[f.name]; found {
				sum = sum.Add(s, earlier)
				earlier.Close()
			}
			m.sums[f.name] = sum.Keep(s)
		}
	})
}

// take returns the means since the last call, with the parts of all processes.
func (m *meter) take(s *tensor.Scope, group *cluster.Group) map[string]float64 {
	defer m.reset()
	names, means := slices.Sorted(maps.Keys(m.sums)), map[string]float64{}
	sums := make([]tensor.Tensor, len(names))
	for i, name := range names {
		sums[i] = m.sums[name]
	}
	for i, sum := range group.Sum(s, tensor.Concat(s, 0, sums...)).Floats(s) {
		means[names[i]] = float64(sum) / float64(m.steps)
	}
	return means
}

func (m *meter) reset() {
	for _, sum := range m.sums {
		sum.Close()
	}
	*m = meter{sums: map[string]tensor.Tensor{}}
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
