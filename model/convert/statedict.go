package convert

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gridface/gridface/internal/unpickle"
	"github.com/gridface/gridface/tensor"
)

// Reading what torch.save wrote, as data.

var storageTypes = map[string]tensor.DType{
	"torch.FloatStorage": tensor.Float32, "torch.HalfStorage": tensor.Float16, "torch.BFloat16Storage": tensor.BFloat16,
	"torch.DoubleStorage": tensor.Float64, "torch.LongStorage": tensor.Int64, "torch.ByteStorage": tensor.Uint8, "torch.BoolStorage": tensor.Bool,
}

// unzip returns a PyTorch archive's files, by their names below its one folder, with their checksums verified.
func unzip(content []byte) (map[string][]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, errors.New("the file is truncated or damaged: its zip archive has no directory")
	}
	// Weights hardly compress, and code is small.
	room, files := uint64(4*len(content)+64<<20), map[string][]byte{}
	for _, entry := range archive.File {
		if entry.UncompressedSize64 > room {
			return nil, fmt.Errorf("the file is damaged: %s claims %d bytes, more than the file can hold", entry.Name, entry.UncompressedSize64)
		}
		room -= entry.UncompressedSize64
		unpacked := bytes.NewBuffer(make([]byte, 0, entry.UncompressedSize64+bytes.MinRead))
		reader, err := entry.Open()
		if err == nil {
			_, err = io.Copy(unpacked, reader)
		}
		if err != nil {
			return nil, fmt.Errorf("the file is damaged: %s: %w", entry.Name, err)
		}
		_, name, _ := strings.Cut(entry.Name, "/")
		files[name] = unpacked.Bytes()
	}
	return files, nil
}

func readZipped(files map[string][]byte) (stateDict, error) {
	if files["data.pkl"] == nil {
		return nil, errors.New("it is a zip archive, but not one of PyTorch's")
	}
	root, err := unpickle.Load(files["data.pkl"])
	if err != nil {
		return nil, err
	}
	return extractStateDict(root.Value, func(key string) []byte { return files["data/"+key] })
}

// readLegacy reads the format of PyTorch before 1.6: five pickles, the last of which lists the storages that follow.
func readLegacy(content []byte) (stateDict, error) {
	var pickles [5]unpickle.Pickle
	for i := range pickles {
		var err error
		if pickles[i], err = unpickle.Load(content); err != nil {
			return nil, err
		}
		if i == 0 && fmt.Sprint(pickles[0].Value) != "119547037146038801333356" {
			return nil, errors.New("it is a pickle, but not one of PyTorch's")
		}
		content = pickles[i].Rest
	}
	root, keys := pickles[3], pickles[4]
	classes := map[string]string{}
	for _, storage := range root.Persistent {
		key, class := describeStorage(storage)
		classes[key] = class
	}
	storages := map[string][]byte{}
	for _, item := range unpickle.Items(keys.Value) {
		key := fmt.Sprint(item)
		size := uint64(elementSize(classes[key]))
		if size == 0 {
			return nil, fmt.Errorf("it holds a tensor of the unknown type %q", classes[key])
		}
		if len(content) < 8 || binary.LittleEndian.Uint64(content) > uint64(len(content)-8)/size {
			return nil, errors.New("the file is truncated: a tensor claims more than it holds")
		}
		end := 8 + binary.LittleEndian.Uint64(content)*size
		storages[key] = content[8:end]
		content = content[end:]
	}
	return extractStateDict(root.Value, func(key string) []byte { return storages[key] })
}

// describeStorage reads the reference by which a tensor names its data. Both results are empty for any other object.
func describeStorage(storage *unpickle.Object) (key, class string) {
	if len(storage.Args) < 3 {
		return "", ""
	}
	if object, isObject := unpickle.As(storage.Args[1], ""); isObject {
		class = strings.Replace(object.Class, "torch.cuda.", "torch.", 1)
	}
	return fmt.Sprint(storage.Args[2]), class
}

// elementSize also knows the types that no weight has, so that their storages can be passed over. It is 0 for others.
func elementSize(class string) int {
	if dtype, known := storageTypes[class]; known {
		return dtype.Size()
	}
	return map[string]int{
		"torch.CharStorage": 1, "torch.ShortStorage": 2, "torch.IntStorage": 4, "torch.ComplexFloatStorage": 8, "torch.ComplexDoubleStorage": 16,
	}[class]
}

// extractStateDict takes the tensors of a bare state dict, or of the one in a checkpoint.
func extractStateDict(root any, storage func(key string) []byte) (stateDict, error) {
	entries := unpickle.Entries(root)
	for _, container := range []string{"model", "model_state_dict", "state_dict", "state_dict_backbone"} {
		if inner := unpickle.Entries(entries[container]); len(inner) > 0 {
			entries = inner
		}
	}
	arrays := stateDict{}
	for name, value := range entries {
		stored, err := parseTensor(value)
		if errors.Is(err, errNoTensor) {
			continue
		} else if err == nil {
			arrays[name], err = stored.gather(storage(stored.key))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(arrays) == 0 {
		return nil, errors.New("it holds no state dict; save model.state_dict(), not the model")
	}
	return arrays, nil
}

type storedTensor struct {
	key            string
	dtype          tensor.DType
	offset         int
	shape, strides []int
}

var errNoTensor = errors.New("not a tensor")

func parseTensor(value any) (t storedTensor, err error) {
	if parameter, ok := unpickle.As(value, "._rebuild_parameter"); ok && len(parameter.Args) > 0 {
		value = parameter.Args[0]
	}
	call, ok := unpickle.As(value, "._rebuild_tensor_v2")
	if !ok || len(call.Args) < 4 {
		return t, errNoTensor
	}
	storage, ok := unpickle.As(call.Args[0], unpickle.Persistent)
	if !ok || len(storage.Args) < 3 {
		return t, errNoTensor
	}
	var class string
	t.key, class = describeStorage(storage)
	if t.dtype, ok = storageTypes[class]; !ok {
		return t, errors.New("its element type is not supported")
	}
	ints := func(values ...any) (out []int) {
		for _, value := range values {
			number, isInt := value.(int)
			out, ok = append(out, number), ok && isInt && number >= 0 && number < 1<<40
		}
		return out
	}
	t.offset = ints(call.Args[1])[0]
	t.shape, t.strides = ints(unpickle.Items(call.Args[2])...), ints(unpickle.Items(call.Args[3])...)
	if !ok || len(t.shape) != len(t.strides) {
		return t, errors.New("the file is damaged: the tensor's shape is not valid")
	}
	return t, nil
}

// gather puts the elements in row-major order, whatever their layout was.
func (t storedTensor) gather(storage []byte) (tensor.Array, error) {
	size := t.dtype.Size()
	count, last, rowMajor := 1.0, float64(t.offset), true // floats cannot overflow
	for axis := len(t.shape) - 1; axis >= 0; axis-- {
		rowMajor = rowMajor && (t.shape[axis] == 1 || float64(t.strides[axis]) == count)
		count, last = count*float64(t.shape[axis]), last+float64(t.shape[axis]-1)*float64(t.strides[axis])
	}
	array := tensor.Array{DType: t.dtype, Shape: t.shape}
	switch held := float64(len(storage) / size); {
	case count == 0:
	case count > held || last >= held:
		return array, fmt.Errorf("the file is truncated: shape %v claims more than the %.0f values that it holds", t.shape, held)
	case rowMajor:
		array.Bytes = storage[t.offset*size:][:int(count)*size]
	default:
		array.Bytes = make([]byte, 0, int(count)*size)
		for i := range int(count) {
			at := t.offset
			for axis := len(t.shape) - 1; axis >= 0; axis-- {
				at, i = at+i%t.shape[axis]*t.strides[axis], i/t.shape[axis]
			}
			array.Bytes = append(array.Bytes, storage[at*size:][:size]...)
		}
	}
	return array, nil
}
