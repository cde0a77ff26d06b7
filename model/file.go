package model

import (
	"bytes"
	"encoding/binary"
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

	"github.com/nlpodyssey/safetensors"

	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/tensor"
)

// FormatVersion is that of the model files and checkpoints that this program writes, and the newest that it reads.
const FormatVersion = 3

// FileName is what a run calls its model.
const FileName = "model.safetensors"

const (
	versionKey  = "gridface.format_version"
	cardKey     = "gridface.card"
	checksumKey = "gridface.checksum"
	scriptName  = "torchscript"
	peopleName  = "trained_on"
)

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
	if err == nil && m.script != nil {
		file.Arrays[scriptName] = ByteArray(m.script)
	}
	return file, err
}

// ByteArray wraps bytes so that a file can hold them.
func ByteArray(content []byte) tensor.Array {
	return tensor.Array{DType: tensor.Uint8, Shape: []int{len(content)}, Bytes: content}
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
	return fmt.Sprintf("%s %dx%d %g/%g %t %s", b.Name, m.Input.Width, m.Input.Height, b.Mean, b.Std, b.BGR, file.Checksum()), nil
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
		return atomicfile.Write(path, stored.serialise)
	}
	if len(f.TrainedOn) > 0 || len(f.Card.Classes) > 0 { // first, as the model that is replaced may hold the only copy
		if err := atomicfile.WriteBytes(path+PeopleEnding, people); err != nil {
			return err
		}
	}
	return atomicfile.WriteShareable(path, stored.serialise)
}

func (f *File) serialise(w io.Writer) error {
	card, err := json.Marshal(f.Card)
	if err != nil {
		return err
	}
	return serialiseArrays(w, f.Arrays, map[string]string{versionKey: strconv.Itoa(FormatVersion), cardKey: string(card), checksumKey: f.Checksum()})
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
	file := &File{Path: path}
	arrays, metadata, err := ReadArrays(path)
	if err != nil {
		return nil, err
	}
	file.Arrays = arrays
	if err = file.readMetadata(metadata); err == nil {
		err = file.readPeople()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func (f *File) readMetadata(metadata map[string]string) error {
	version, err := strconv.Atoi(metadata[versionKey])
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

var storedTypes = map[tensor.DType]safetensors.DType{
	tensor.Uint8: safetensors.U8, tensor.Int64: safetensors.I64, tensor.Bool: safetensors.BOOL, tensor.Float16: safetensors.F16,
	tensor.BFloat16: safetensors.BF16, tensor.Float32: safetensors.F32, tensor.Float64: safetensors.F64,
}

// view adapts an array to the library, whose own view refuses scalars.
type view struct{ array tensor.Array }

func (v view) DType() safetensors.DType { return storedTypes[v.array.DType] }
func (v view) Data() []byte             { return v.array.Bytes }
func (v view) DataLen() uint64          { return uint64(len(v.array.Bytes)) }
func (v view) Shape() []uint64          { return convert[uint64](v.array.Shape) }

func convert[To, From int | uint64](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}

func serialiseArrays(w io.Writer, arrays map[string]tensor.Array, metadata map[string]string) error {
	views := make(map[string]view, len(arrays))
	for name, array := range arrays {
		views[name] = view{array}
	}
	return safetensors.SerializeToWriter(views, metadata, w)
}

// ReadArrays loads any safetensors file. The arrays point into the file's bytes, so a header cannot make it allocate.
func ReadArrays(path string) (map[string]tensor.Array, map[string]string, error) {
	if opening, err := readOpening(path); err != nil {
		return nil, nil, err
	} else if !isSafetensors(opening) {
		return nil, nil, fmt.Errorf("%s: %s", path, describeForeign(opening))
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	headerSize, header, err := safetensors.ReadMetadata(content)
	if err != nil {
		if size := binary.LittleEndian.Uint64(content); size > uint64(len(content)-8) || err.Error() == "metadata incomplete buffer" {
			return nil, nil, fmt.Errorf("%s: the file is truncated: its header does not match its %d bytes", path, len(content))
		}
		return nil, nil, fmt.Errorf("%s: the file is damaged: %w", path, err)
	}
	arrays := map[string]tensor.Array{}
	for name, info := range header.Tensors() {
		for dtype, stored := range storedTypes {
			if stored == info.DType {
				arrays[name] = tensor.Array{DType: dtype, Shape: convert[int](info.Shape), Bytes: content[8+headerSize:][info.DataOffsets[0]:info.DataOffsets[1]]}
			}
		}
	}
	return arrays, header.Metadata(), nil
}

func readOpening(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 9))
}

func isSafetensors(opening []byte) bool { return len(opening) == 9 && opening[8] == '{' }
func isZip(opening []byte) bool         { return bytes.HasPrefix(opening, []byte("PK\x03\x04")) }
func isPickle(opening []byte) bool      { return bytes.HasPrefix(opening, []byte{0x80, 2}) }

func describeForeign(opening []byte) string {
	switch {
	case isZip(opening) || isPickle(opening):
		return "not a gridface model, but perhaps a PyTorch file: convert it with `gridface import`"
	case len(opening) < 9:
		return fmt.Sprintf("the file is truncated: it has only %d bytes", len(opening))
	}
	return "not a gridface model, which is a safetensors file"
}
