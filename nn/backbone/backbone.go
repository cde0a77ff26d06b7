// Package backbone holds the networks that map normalised faces [N, 3, H, W] to features [N, D].
package backbone

import (
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
)

// Table holds the choices for backbone.name. Each backbone adds itself, in its own file.
var Table = config.NewTable[Constructor]("backbone")

// Constructor builds a backbone.
type Constructor func(b nn.Builder, shape Shape) nn.Layer

// Shape is what a backbone takes and gives.
type Shape struct {
	Width, Height, Features int
	Dropout                 float64
}

// cells counts the positions left after four padded convolutions of stride 2.
func (s Shape) cells() int { return sixteenth(s.Width) * sixteenth(s.Height) }

func sixteenth(size int) int { return (size + 15) / 16 }
