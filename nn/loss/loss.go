// Package loss holds the recognition losses. Each maps features [N, D] and N labels to a scalar, in float32.
package loss

import (
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Loss scores features against the people that they show. Labels count from 0.
type Loss interface {
	Forward(s *tensor.Scope, features tensor.Tensor, labels []int) tensor.Tensor
}

// Table holds the choices for loss.name.
var Table = config.NewTable[Kind]("loss")

// Kind is an entry of Table.
type Kind struct {
	// New builds the loss for a stage. Weights that it makes are trained, and stored in checkpoints.
	New func(b nn.Builder, spec Spec) Loss
	// NeedsPairs says that it compares faces with each other, so a batch shows each of its people several times.
	NeedsPairs bool
	// NeedsAnchors says that it takes Spec.Anchors, and labels from AnchorLabel.
	NeedsAnchors bool
	// NeedsTeacher says that it takes a teacher's vectors in Spec.Anchors, and each photo's place among them as its label.
	NeedsTeacher bool
	// TakesStrangers says that the folder "unknown" may be one of its classes.
	TakesStrangers bool
}

// Spec is what a loss is built for.
type Spec struct {
	Settings          config.Loss
	Features, Classes int
	Anchors           *Anchors
	// NewCentres makes this process's part of a matrix with a row for each class.
	NewCentres func() (tensor.Tensor, *Shard)
}

// MarginOr is loss.margin, or the usual one if the user has set none.
func (s Spec) MarginOr(usual float64) float64 {
	if s.Settings.Margin < 0 {
		return usual
	}
	return s.Settings.Margin
}
