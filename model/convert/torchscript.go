package convert

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/export"
	"github.com/gridface/gridface/tensor"
)

// usualSizes are tried on a module whose input size is not given.
var usualSizes = []config.Input{{Width: 112, Height: 112}, {Width: 96, Height: 112}, {Width: 128, Height: 128}, {Width: 160, Height: 160}}

// fromTorchScript takes an archive, and the files in it.
func fromTorchScript(archive []byte, files map[string][]byte, given Preprocessing) (*model.File, error) {
	backbone := usualBackbone(config.TorchScript)
	sizes := usualSizes
	var own export.Metadata
	if json.Unmarshal(files["extra/"+export.MetadataName], &own) == nil { // one of our exports normalises inside
		backbone.Mean, backbone.Std = config.Grey(0), config.Grey(1)
		sizes = []config.Input{own.Input}
	}
	if given.Input != nil {
		sizes = []config.Input{*given.Input}
	}
	weights := stateDict{}
	err := tensor.Run(tensor.CPU, tensor.Inference, func(s *tensor.Scope) {
		script := tensor.LoadScript(s, archive)
		defer script.Close()
		input, features := findSize(script, sizes)
		given.Input = &input
		backbone.Features = features
		for _, t := range script.Tensors(s) {
			weights[t.Name] = t.Tensor.Array(s)
		}
	})
	if err != nil {
		return nil, err
	}
	arrays := asBackbone(weights)
	arrays[config.TorchScript] = model.ByteArray(archive)
	return assemble(backbone, given, arrays)
}

// findSize returns the only one of the sizes on which a module runs, and the size of its output there.
func findSize(script *tensor.Script, sizes []config.Input) (input config.Input, features int) {
	var working []string
	var failure error
	for _, size := range slices.Backward(sizes) {
		count, err := countFeatures(script, size)
		if err != nil {
			failure = err
			continue
		}
		input = size
		features = count
		working = append(working, fmt.Sprintf("%dx%d gives %d values", size.Width, size.Height, count))
	}
	if len(working) > 1 {
		tensor.Fail("it runs on several sizes (%s): name the one that it was trained on with --input-size WxH", strings.Join(working, ", "))
	}
	if len(working) == 0 {
		lines := strings.Split(failure.Error(), "\n") // TorchScript's traceback comes first
		tensor.Fail("it does not run on %dx%d faces (%s): name its size with --input-size WxH", sizes[0].Width, sizes[0].Height, lines[len(lines)-1])
	}
	return input, features
}

// countFeatures runs a module on faces of one size.
func countFeatures(script *tensor.Script, size config.Input) (features int, err error) {
	err = tensor.Run(tensor.CPU, tensor.Inference, func(s *tensor.Scope) {
		for _, batch := range []int{2, 3} { // a traced module may have fixed its batch size
			faces := s.Zeros(batch, 3, size.Height, size.Width)
			shape := s.Plainly(func(s *tensor.Scope) tensor.Tensor { return script.Forward(s, faces) }).Shape()
			if len(shape) != 2 || shape[0] != batch {
				tensor.Fail("it gives shape %v for %d faces, not one vector for each", shape, batch)
			}
			features = shape[1]
		}
	})
	return features, err
}
