package convert

import (
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/internal/onnxnet"
)

// externalData is the folder in which an ONNX file may have its weights.
type externalData string

func (folder externalData) fromONNX(content []byte, given Preprocessing) (*model.File, error) {
	imported, err := onnxnet.Import(content, string(folder), given.Input)
	if err != nil {
		return nil, err
	}
	backbone := usualBackbone(config.ONNX)
	backbone.Features = imported.Features
	if imported.TakesLevels {
		backbone.Mean, backbone.Std = config.Grey(0), config.Grey(1)
	}
	given.Input = &imported.Input
	arrays := asBackbone(imported.Weights)
	arrays[config.ONNX] = model.ByteArray(imported.Graph)
	return assemble(backbone, given, arrays)
}
