package detect

import (
	_ "embed"
	"strings"
	"text/template"

	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// findSource is Find again, in TorchScript, as an export cannot carry Go. A test holds the two together.
//
//go:embed find.torchscript
var findSource string

// Script gives the detector for a module of one's own: the traced network, which must be its attribute `detector`,
// and the source of its method `find` with all that that calls. The script needs Close.
func (d *Detector) Script(s *tensor.Scope) (network *tensor.Script, methods string) {
	content, err := obtain(d.settings)
	if err != nil {
		tensor.Fail("%w", err)
	}
	raw, err := initializers(content)
	if err != nil {
		tensor.Fail("%w", err)
	}
	var source strings.Builder
	err = template.Must(template.New("find").Parse(findSource)).Execute(&source, map[string]any{
		"minScore": d.settings.MinScore, "firstSide": firstSide, "preciseSide": preciseSide, "closeUpSide": closeUpSide,
		"surelyUpright": surelyUpright, "leastTurned": leastTurned, "turnGain": turnGain, "turnSide": turnSide,
	})
	if err != nil {
		tensor.Fail("%w", err)
	}
	var weights nn.Weights
	defer weights.Close()
	net := newYuNet(weights.Builder(s, nil), raw)
	network = tensor.Trace(s, s.Zeros(1, 3, 64, 96), weights.Constants, nil, func(s *tensor.Scope, bgr tensor.Tensor) tensor.Tensor {
		var rows []tensor.Tensor
		for _, cells := range net.forward(s, bgr) {
			rows = append(rows, cells.Reshape(s, -1, headChannels))
		}
		return tensor.Concat(s, 0, rows...)
	})
	return network, source.String()
}
