package convert

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn/backbone"
	"github.com/gridface/gridface/tensor"
)

// identify tells a state dict's network from its keys, and returns its weights under our names.
func identify(state stateDict) (c config.Backbone, weights stateDict, err error) {
	c = usualBackbone("")
	weights, isCVLface := withoutWrappers(state)
	last := "fc.weight"
	switch {
	case has(weights, "conv_sep.layers.0.weight"):
		c.Name = "mobilefacenet"
		last = "features.layers.2.weight"
	case has(weights, "input_layer.0.weight"):
		c.BGR = !isCVLface
		weights = fromAdaFace(weights)
		c.Name, err = iresnetName(weights, true)
	case has(weights, "layer1.0.bn1.weight"):
		c.Name, err = iresnetName(weights, false)
	default:
		names := slices.Sorted(maps.Keys(state))
		return c, nil, fmt.Errorf("its keys (%s …) are not those of arcface_torch's iresnet or MobileFaceNet, nor of AdaFace or CVLface.%s",
			strings.Join(names[:min(len(names), 3)], ", "), byWayOfONNX)
	}
	if err != nil {
		return c, nil, err
	}
	if len(weights[last].Shape) != 2 {
		return c, nil, errors.New("the weight " + last + " is missing")
	}
	c.Features = weights[last].Shape[0]
	return c, weights, nil
}

func has(state stateDict, name string) bool {
	_, found := state[name]
	return found
}

// withoutWrappers strips the prefixes of torch.compile, DataParallel and the trainers of AdaFace and CVLface, in any order,
// and drops a trainer's classifier.
func withoutWrappers(state stateDict) (_ stateDict, isCVLface bool) {
	const deepest = 3
	for _, prefix := range slices.Repeat([]string{"_orig_mod.", "module.", "model.", "net."}, deepest) {
		if inner := model.Below(prefix, state); len(inner) > 0 {
			state = inner
			isCVLface = isCVLface || prefix == "net."
		}
	}
	maps.DeleteFunc(state, func(name string, _ tensor.Array) bool { return strings.HasSuffix(name, ".num_batches_tracked") })
	return state, isCVLface
}

// fromAdaFace renames AdaFace's weights to iresnet's.
func fromAdaFace(state stateDict) stateDict {
	layers := map[string]string{
		"input_layer.0": "conv1", "input_layer.1": "bn1", "input_layer.2": "prelu",
		"output_layer.0": "bn2", "output_layer.3": "fc", "output_layer.4": "features",
	}
	stage, block := 1, 0
	for i := 0; has(state, fmt.Sprintf("body.%d.res_layer.0.weight", i)); i++ {
		if has(state, fmt.Sprintf("body.%d.shortcut_layer.0.weight", i)) {
			stage++
			block = 0
		}
		for j, name := range []string{"bn1", "conv1", "bn2", "prelu", "conv2", "bn3"} {
			layers[fmt.Sprintf("body.%d.res_layer.%d", i, j)] = fmt.Sprintf("layer%d.%d.%s", stage, block, name)
		}
		for j := range 2 {
			layers[fmt.Sprintf("body.%d.shortcut_layer.%d", i, j)] = fmt.Sprintf("layer%d.%d.downsample.%d", stage, block, j)
		}
		block++
	}
	renamed := stateDict{}
	for name, array := range state {
		if dot := strings.LastIndex(name, "."); dot > 0 && layers[name[:dot]] != "" {
			name = layers[name[:dot]] + name[dot:]
		}
		renamed[name] = array
	}
	// Its last normalisation has no scale or shift of its own.
	if shape := renamed["features.running_mean"].Shape; len(shape) == 1 && !has(renamed, "features.weight") {
		renamed["features.weight"] = tensor.FloatArray(slices.Repeat([]float32{1}, shape[0]), shape...)
		renamed["features.bias"] = tensor.FloatArray(make([]float32, shape[0]), shape...)
	}
	return renamed
}

func iresnetName(weights stateDict, adaFace bool) (string, error) {
	layout := backbone.IResNetLayout{AdaFace: adaFace}
	for stage := range layout.Blocks {
		for has(weights, fmt.Sprintf("layer%d.%d.bn1.weight", stage+1, layout.Blocks[stage])) {
			layout.Blocks[stage]++
		}
	}
	for name, known := range backbone.IResNetDepths {
		if known == layout {
			return name, nil
		}
	}
	return "", fmt.Errorf("it is a residual network with %v blocks, which is none of depths 18, 34, 50 and 100.%s", layout.Blocks, byWayOfONNX)
}
