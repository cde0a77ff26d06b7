package train

import (
	"fmt"
	"math"

	"github.com/gridface/gridface/tensor"
)

// meter adds up figures on the device, so that a step never waits for a GPU.
type meter struct {
	names []string
	sums  tensor.Tensor
	steps int
}

func (m *meter) add(s *tensor.Scope, figures []tensor.Named) {
	s.In(tensor.Inference, func(s *tensor.Scope) {
		values := make([]tensor.Tensor, len(figures))
		m.names = m.names[:0]
		for i, figure := range figures {
			values[i], m.names = figure.Tensor.Detach(s).Reshape(s, 1), append(m.names, figure.Name)
		}
		sums := tensor.Concat(s, 0, values...)
		if m.steps > 0 {
			sums = sums.Add(s, m.sums)
		}
		m.sums.Close()
		m.sums, m.steps = sums.Keep(s), m.steps+1
	})
}

// take returns the means since the last call.
func (m *meter) take(s *tensor.Scope) map[string]float64 {
	defer m.reset()
	means := map[string]float64{}
	for i, sum := range m.sums.Floats(s) {
		means[m.names[i]] = float64(sum) / float64(m.steps)
	}
	return means
}

func (m *meter) reset() {
	m.sums.Close()
	m.steps = 0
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
