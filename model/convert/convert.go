// Package convert imports other programs' networks as models: ONNX, PyTorch state dicts, and TorchScript.
package convert

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/internal/samplefaces"
	"github.com/gridface/gridface/model/internal/weightfile"
	"github.com/gridface/gridface/tensor"
)

// Preprocessing says how a foreign network takes its input. A nil field means what is usual for its kind.
type Preprocessing struct {
	Input     *config.Input
	Mean, Std *config.Levels
	BGR       *bool
}

// Import converts an ONNX model, a PyTorch state dict or a TorchScript module. It runs no pickled code; TorchScript is code.
func Import(path string, given Preprocessing) (*model.File, error) {
	start, err := weightfile.ReadStart(path)
	if err != nil {
		return nil, err
	}
	convert, known := map[weightfile.Format]func(content []byte, given Preprocessing) (*model.File, error){
		weightfile.Safetensors: fromSafetensors,
		weightfile.Zip:         fromZip,
		weightfile.Pickle:      fromPickle,
		weightfile.ONNX:        externalData(filepath.Dir(path)).fromONNX,
	}[weightfile.FormatOf(start)]
	if !known {
		return nil, fmt.Errorf("%s: it is not a PyTorch state dict, a safetensors file, TorchScript or ONNX.%s", path, byWayOfONNX)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := convert(content, given)
	if errors.Is(err, ErrOwnModel) {
		return nil, fmt.Errorf("%s is %w", path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// byWayOfONNX ends the error about a network that cannot be read.
const byWayOfONNX = `
Any network comes in by way of ONNX. Build it with its own code, load its weights, and then in PyTorch:
    torch.onnx.export(net.eval(), (torch.zeros(1, 3, 112, 112),), "net.onnx")  # with its own input size
From Keras it is net.export("net.onnx", format="onnx"). Then import net.onnx`

func usualBackbone(name string) config.Backbone {
	return config.Backbone{Name: name, Mean: config.Grey(127.5), Std: config.Grey(127.5)}
}

// ErrOwnModel means that there is nothing to convert.
var ErrOwnModel = errors.New("already a gridface model")

func fromSafetensors(content []byte, given Preprocessing) (*model.File, error) {
	state, metadata, err := weightfile.Decode(content)
	if err != nil {
		return nil, err
	}
	if metadata[model.VersionKey] != "" {
		return nil, ErrOwnModel
	}
	return fromStateDict(state, given)
}

func fromZip(content []byte, given Preprocessing) (*model.File, error) {
	files, err := unzip(content)
	if err != nil {
		return nil, err
	}
	if files["constants.pkl"] != nil {
		return fromTorchScript(content, files, given)
	}
	state, err := readZipped(files)
	if err != nil {
		return nil, err
	}
	return fromStateDict(state, given)
}

func fromPickle(content []byte, given Preprocessing) (*model.File, error) {
	state, err := readLegacy(content)
	if err != nil {
		return nil, err
	}
	return fromStateDict(state, given)
}

func fromStateDict(state stateDict, given Preprocessing) (*model.File, error) {
	backbone, weights, err := identify(state)
	if err != nil {
		return nil, err
	}
	file, err := assemble(backbone, given, asBackbone(weights))
	if err != nil {
		return nil, err
	}
	for name := range weights {
		if _, used := file.Arrays[model.Backbone+"."+name]; !used {
			return nil, fmt.Errorf("it looks like %s, but has the further weight %s.%s", backbone.Name, name, byWayOfONNX)
		}
	}
	return file, nil
}

// asBackbone gives weights the names that they have in a model file.
func asBackbone(weights stateDict) stateDict {
	arrays := stateDict{}
	for name, array := range weights {
		arrays[model.Backbone+"."+name] = array
	}
	return arrays
}

// assemble builds the model and runs it once, so that a file that imports also works.
func assemble(backbone config.Backbone, given Preprocessing, arrays stateDict) (*model.File, error) {
	card, err := newCard(backbone, given)
	if err != nil {
		return nil, err
	}
	m, err := model.New(card, &model.File{Card: card, Arrays: arrays}, model.Runtime{Device: tensor.CPU}, 0)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	if _, err := m.FrameFeatures(samplefaces.Draw(m.Input, 0, 2), false); err != nil {
		return nil, err
	}
	return m.Snapshot()
}

func newCard(backbone config.Backbone, given Preprocessing) (model.Card, error) {
	defaults, err := config.Defaults()
	if err != nil {
		return model.Card{}, err
	}
	card := model.Card{Architecture: defaults.Architecture}
	card.Input = config.Input{Width: 112, Height: 112}
	card.Rectifier.Grid = 0
	card.Backbone = backbone
	override(&card.Input, given.Input)
	override(&card.Backbone.Mean, given.Mean)
	override(&card.Backbone.Std, given.Std)
	override(&card.Backbone.BGR, given.BGR)
	return card, nil
}

func override[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}
