// Package backbone holds the networks that map normalised faces [N, 3, H, W] to features [N, D].
package backbone

import (
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Shape is what a backbone takes and gives.
type Shape struct {
	Width, Height, Features int
	Dropout                 float64
}

// New builds a backbone by name.
func New(b nn.Builder, name string, shape Shape) nn.Layer {
	if depths, found := IResNetDepths[name]; found {
		return newIResNet(b, shape, depths)
	}
	switch name {
	case "small":
		return newSmall(b, shape)
	case "googlenet":
		return newGoogLeNet(b, shape)
	case "mobilefacenet":
		return newMobileFaceNet(b, shape)
	}
	tensor.Fail("unknown backbone %q", name)
	return nil
}

// cells counts the positions left after four padded convolutions of stride 2.
func (s Shape) cells() int { return sixteenth(s.Width) * sixteenth(s.Height) }

func sixteenth(size int) int { return (size + 15) / 16 }
