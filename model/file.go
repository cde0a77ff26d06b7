package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/model/internal/weightfile"
	"github.com/gridface/gridface/tensor"
)

// FormatVersion is that of the model files and checkpoints that this program writes, and the newest that it reads.
const FormatVersion = 3

// FileName is what a run calls its model.
const FileName = "model.safetensors"

const (
	cardKey     = "gridface.card"
	checksumKey = "gridface.checksum"
	peopleName  = "trained_on"
)

// VersionKey is the entry of a safetensors file's metadata that makes it a gridface model.
const VersionKey = "gridface.format_version"

// StateName is the array that makes a file a checkpoint.
const StateName = "train.state"

// File is a model file in Go memory. A checkpoint is one with further arrays, which a model ignores.
type File struct {
	Path      string
	Version   int // of the format, if it was read
	Card      Card
	Arrays    map[string]tensor.Array
	TrainedOn NameSet // empty if nothing says whom it was trained on
}

// has reports whether the file holds the weights of a module, for a model described by card.
func (f *File) has(module string, card Card) bool {
	switch module {
	case Rectifier:
		return f.Card.Rectifier.Grid > 0
	case Aggregator:
		return f.Card.Aggregator.Name == card.Aggregator.Name
	case Classifier:
		return slices.Equal(f.Card.Classes, card.Classes) && f.has(Aggregator, card)
	}
	return true
}

// Open loads a model file, a checkpoint, or the model of a run's folder.
func Open(path string, runtime Runtime) (*Model, error) {
	file, err := Read(path)
	if err != nil {
		return nil, err
	}
	return file.Build(runtime)
}

// Build makes the model that the file holds.
func (f *File) Build(runtime Runtime) (*Model, error) {
	m, err := New(f.Card, f, runtime, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	return m, nil
}

// Snapshot copies the model into Go memory.
func (m *Model) Snapshot() (*File, error) {
	file := &File{Card: m.Card, TrainedOn: m.TrainedOn}
	err := m.Run(tensor.Inference, func(s *tensor.Scope) { file.Arrays = m.Weights.Arrays(s) })
	if err != nil {
		return nil, err
	}
	if m.foreign != nil {
		file.Arrays[m.Card.Backbone.Name] = ByteArray(m.foreign)
	}
	return file, nil
}

// ByteArray wraps bytes so that a file can hold them.
func ByteArray(content []byte) tensor.Array {
	return tensor.Array{DType: tensor.Uint8, Shape: []int{len(content)}, Bytes: content}
}

// Below returns the arrays whose names have a prefix, without it.
func Below(prefix string, arrays map[string]tensor.Array) map[string]tensor.Array {
	found := map[string]tensor.Array{}
	for name, array := range arrays {
		if rest, matches := strings.CutPrefix(name, prefix); matches {
			found[rest] = array
		}
	}
	return found
}

// Checksum covers the arrays' names and content.
func (f *File) Checksum() string {
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	for _, name := range slices.Sorted(maps.Keys(f.Arrays)) {
		hash.Write([]byte(name))
		hash.Write(f.Arrays[name].Bytes)
	}
	return fmt.Sprintf("%08x", hash.Sum32())
}

// HasChecksum also knows the checksum that the file had in formats 1 and 2, where the training people were one of its arrays.
func (f *File) HasChecksum(checksum string) bool {
	if f.Checksum() == checksum {
		return true
	}
	earlier := File{Arrays: maps.Clone(f.Arrays)}
	earlier.Arrays[peopleName] = ByteArray(f.TrainedOn)
	return earlier.Checksum() == checksum
}

// Identity is the same for models that give the same vectors, whatever their thresholds.
func (m *Model) Identity() (string, error) {
	file, err := m.Snapshot()
	if err != nil {
		return "", err
	}
	b := m.Card.Backbone
	return fmt.Sprintf("%s %dx%d %v/%v %t %s", b.Name, m.Input.Width, m.Input.Height, b.Mean, b.Std, b.BGR, file.Checksum()), nil
}

// Write saves the file atomically. A checkpoint is private, and holds its training people.
// A model may be passed on, so they go into a private file beside it.
func (f *File) Write(path string) error {
	people, err := f.encodePeople()
	if err != nil {
		return err
	}
	stored := File{Card: f.Card, Arrays: maps.Clone(f.Arrays)}
	stored.Card.Classes = nil
	if _, isCheckpoint := f.Arrays[StateName]; isCheckpoint {
		stored.Arrays[peopleName] = ByteArray(people)
		return atomicfile.Write(path, stored.encode)
	}
	if len(f.TrainedOn) > 0 || len(f.Card.Classes) > 0 { // first, as the model that is replaced may hold the only copy
		if err := atomicfile.WriteBytes(path+PeopleEnding, people); err != nil {
			return err
		}
	}
	return atomicfile.WriteShareable(path, stored.encode)
}

func (f *File) encode(w io.Writer) error {
	card, err := json.Marshal(f.Card)
	if err != nil {
		return err
	}
	return weightfile.Encode(w, f.Arrays, map[string]string{VersionKey: strconv.Itoa(FormatVersion), cardKey: string(card), checksumKey: f.Checksum()})
}

// Locate is the path itself, or for a run's folder that of its model.
func Locate(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, FileName)
	}
	return path
}

// Read loads and checks a model file, or the one in a run's folder.
func Read(path string) (*File, error) {
	path = Locate(path)
	start, err := weightfile.ReadStart(path)
	if err != nil {
		return nil, err
	}
	if err := checkFormat(start); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file := &File{Path: path}
	if err := file.decode(content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func checkFormat(start []byte) error {
	switch weightfile.FormatOf(start) {
	case weightfile.Safetensors:
		return nil
	case weightfile.Zip, weightfile.Pickle:
		return errors.New("not a gridface model, but perhaps a PyTorch file: convert it with `gridface import`")
	case weightfile.ONNX:
		return errors.New("not a gridface model, but perhaps an ONNX file: convert it with `gridface import`")
	case weightfile.TooShort:
		return fmt.Errorf("the file is truncated: it has only %d bytes", len(start))
	}
	return errors.New("not a gridface model, which is a safetensors file")
}

func (f *File) decode(content []byte) error {
	arrays, metadata, err := weightfile.Decode(content)
	if err != nil {
		return err
	}
	f.Arrays = arrays
	if err := f.readMetadata(metadata); err != nil {
		return err
	}
	return f.readPeople()
}

func (f *File) readMetadata(metadata map[string]string) error {
	version, err := strconv.Atoi(metadata[VersionKey])
	switch {
	case err != nil || version < 1:
		return errors.New("not a gridface model, but another program's safetensors file; `gridface import` may convert it")
	case version > FormatVersion:
		return fmt.Errorf("its format version %d is newer than this program's %d: upgrade gridface", version, FormatVersion)
	case metadata[checksumKey] != f.Checksum():
		return errors.New("the file is damaged: its weights do not match their checksum")
	}
	if err := json.Unmarshal([]byte(metadata[cardKey]), &f.Card); err != nil {
		return fmt.Errorf("the file is damaged: its description is not valid: %w", err)
	}
	f.Version = version
	if version == 1 { // it had one network, with free cells that did not turn heads
		f.Card.Rectifier.Network = "paper"
	}
	if version < 3 {
		f.Card.ClassCount = len(f.Card.Classes)
	}
	return f.Card.Check()
}
