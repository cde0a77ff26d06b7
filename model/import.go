package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/tensor"
)

// Preprocessing says how a foreign network takes its input. A nil field means what is usual for its kind.
type Preprocessing struct {
	Input     *config.Input
	Mean, Std *float64
	BGR       *bool
}

func override[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}

// Import converts a PyTorch state dict or a TorchScript module. It runs no pickled code; TorchScript is code.
func Import(path string, given Preprocessing) (*File, error) {
	opening, err := readOpening(path)
	if err != nil {
		return nil, err
	}
	var state stateArrays
	if isSafetensors(opening) {
		var metadata map[string]string
		if state, metadata, err = ReadArrays(path); err != nil {
			return nil, err
		} else if metadata[versionKey] != "" {
			return nil, fmt.Errorf("%s is already a gridface model", path)
		}
	}
	file, err := convertFile(path, opening, state, given)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func convertFile(path string, opening []byte, state stateArrays, given Preprocessing) (*File, error) {
	if state != nil {
		return importStateDict(state, given)
	}
	if !isZip(opening) && !isPickle(opening) {
		return nil, errors.New("it is not a PyTorch state dict, a safetensors file or TorchScript")
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var files map[string][]byte
	if isPickle(opening) {
		state, err = readUnzipped(content)
	} else if files, err = unzip(content); files["constants.pkl"] != nil {
		return importScript(content, files["extra/"+MetadataName], given)
	} else if err == nil {
		state, err = readZipped(files)
	}
	if err != nil {
		return nil, err
	}
	return importStateDict(state, given)
}

func importedCard(c config.Backbone, given Preprocessing) (Card, error) {
	defaults, err := config.Defaults()
	if err != nil {
		return Card{}, err
	}
	card := Card{Architecture: defaults.Architecture}
	card.Input, card.Rectifier.Grid, card.Backbone = config.Input{Width: 112, Height: 112}, 0, c
	override(&card.Input, given.Input)
	override(&card.Backbone.Mean, given.Mean)
	override(&card.Backbone.Std, given.Std)
	override(&card.Backbone.BGR, given.BGR)
	return card, card.Check()
}

func importStateDict(state stateArrays, given Preprocessing) (*File, error) {
	c, weights, err := recognise(state)
	if err != nil {
		return nil, err
	}
	source := &File{Arrays: stateArrays{}}
	if source.Card, err = importedCard(c, given); err != nil {
		return nil, err
	}
	for name, array := range weights {
		source.Arrays[Backbone+"."+name] = array
	}
	file, err := tryOut(source)
	if err != nil {
		return nil, err
	}
	for name := range weights {
		if _, used := file.Arrays[Backbone+"."+name]; !used {
			return nil, fmt.Errorf("it looks like %s, but has the further weight %s; import it as TorchScript", c.Name, name)
		}
	}
	return file, nil
}

// tryOut builds the model and runs it once, so that a file that imports also works.
func tryOut(source *File) (*File, error) {
	m, err := New(source.Card, source, Runtime{Device: tensor.CPU}, 0)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	if _, err := m.FrameFeatures(sampleFaces(m.Input, 0, 2), false); err != nil {
		return nil, err
	}
	return m.Snapshot()
}

func importScript(archive, exported []byte, given Preprocessing) (*File, error) {
	c := config.Backbone{Name: config.TorchScript, Mean: 127.5, Std: 127.5}
	if own := (Metadata{}); json.Unmarshal(exported, &own) == nil { // one of our exports normalises inside
		c.Mean, c.Std = 0, 1
		if given.Input == nil {
			given.Input = &own.Input
		}
	}
	source := &File{Arrays: stateArrays{scriptName: ByteArray(archive)}}
	err := tensor.Run(tensor.CPU, tensor.Inference, func(s *tensor.Scope) {
		script := tensor.LoadScript(s, archive)
		defer script.Close()
		given.Input, c.Features = probe(script, given.Input)
		for _, t := range script.Tensors(s) {
			source.Arrays[Backbone+"."+t.Name] = t.Tensor.Array(s)
		}
	})
	if err == nil {
		source.Card, err = importedCard(c, given)
	}
	if err != nil {
		return nil, err
	}
	return tryOut(source)
}

// probe finds the size of a module's output, and that of its input if only one of the usual sizes works.
func probe(script *tensor.Script, given *config.Input) (input *config.Input, features int) {
	sizes := []config.Input{{Width: 112, Height: 112}, {Width: 96, Height: 112}, {Width: 128, Height: 128}, {Width: 160, Height: 160}}
	if given != nil {
		sizes = []config.Input{*given}
	}
	var working []string
	var failure error
	for _, size := range slices.Backward(sizes) {
		failure = tensor.Run(tensor.CPU, tensor.Inference, func(s *tensor.Scope) {
			var shape []int
			for _, batch := range []int{2, 3} { // a traced module may have fixed its batch size
				faces := s.Zeros(batch, 3, size.Height, size.Width)
				if shape = s.Plainly(func(s *tensor.Scope) tensor.Tensor { return script.Forward(s, faces) }).Shape(); len(shape) != 2 || shape[0] != batch {
					tensor.Fail("it gives shape %v for %d faces, not one vector for each", shape, batch)
				}
			}
			input, features = &size, shape[1]
			working = append(working, fmt.Sprintf("%dx%d gives %d values", size.Width, size.Height, features))
		})
	}
	if len(working) > 1 {
		tensor.Fail("it runs on several sizes (%s): name the one that it was trained on with --input-size WxH", strings.Join(working, ", "))
	} else if len(working) == 0 {
		lines := strings.Split(failure.Error(), "\n") // TorchScript's traceback comes first
		tensor.Fail("it does not run on %dx%d faces (%s): name its size with --input-size WxH", sizes[0].Width, sizes[0].Height, lines[len(lines)-1])
	}
	return input, features
}
