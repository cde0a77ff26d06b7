package train

import (
	"math"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// networks are those that last through a run.
type networks struct {
	model        *model.Model
	prior        *gridface.Prior // nil unless the objective has it
	priorWeights nn.Weights
}

func newNetworks(c *config.Settings, classes []string, base *model.File, runtime model.Runtime) (*networks, error) {
	m, err := model.New(model.Card{Architecture: c.Architecture, Classes: classes}, base, runtime, c.Seed)
	if err != nil {
		return nil, err
	}
	n := &networks{model: m}
	if !c.UsesPrior() {
		return n, nil
	}
	err = m.Run(tensor.Inference, func(s *tensor.Scope) {
		s.Seed(seeded.Random(c.Seed, priorModule, 0).Uint64())
		n.prior = gridface.NewPrior(n.priorWeights.Builder(s, nil).At(priorModule), c.Input, c.Prior.Sigma)
	})
	if err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *networks) close() {
	n.model.Close()
	n.priorWeights.Close()
}

// tensors lists all parameters and buffers.
func (n *networks) tensors() []tensor.Named {
	return slices.Concat(n.model.Weights.Stored, n.priorWeights.Stored)
}

func (n *networks) parameters(module string) []tensor.Named {
	return slices.Concat(n.model.Weights.Parameters(module), n.priorWeights.Parameters(module))
}

func (n *networks) areFinite() (bool, error) {
	var total float64
	err := n.model.Run(tensor.Inference, func(s *tensor.Scope) {
		var sums []tensor.Tensor
		for _, t := range n.tensors() {
			sums = append(sums, t.Tensor.Detach(s).Sum(s).To(s, tensor.Float32))
		}
		total = asVector(s, sums...).Sum(s).Float(s)
	})
	return !math.IsNaN(total) && !math.IsInf(total, 0), err
}
