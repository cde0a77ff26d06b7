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

// stateDict holds weights by name.
type stateDict = map[string]tensor.Array

// unzip returns a PyTorch archive's files, by their names below its one folder, with their checksums verified.
func unzip(content []byte) (map[string][]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, errors.New("the file is truncated or damaged: its zip archive has no directory")
	}
	// Weights hardly compress, and code is small.
	room := uint64(4*len(content) + 64<<20)
	files := map[string][]byte{}
	for _, entry := range archive.File {
		if entry.UncompressedSize64 > room {
			return nil, fmt.Errorf("the file is damaged: %s claims %d bytes, more than the file can hold", entry.Name, entry.UncompressedSize64)
		}
		room -= entry.UncompressedSize64
		unpacked, err := unpack(entry)
		if err != nil {
			return nil, fmt.Errorf("the file is damaged: %s: %w", entry.Name, err)
		}
		_, name, _ := strings.Cut(entry.Name, "/")
		files[name] = unpacked
	}
	return files, nil
}

func unpack(entry *zip.File) ([]byte, error) {
	reader, err := entry.Open()
	if err != nil {
		return nil, err
	}
	unpacked := bytes.NewBuffer(make([]byte, 0, entry.UncompressedSize64+bytes.MinRead))
	_, err = io.Copy(unpacked, reader)
	return unpacked.Bytes(), err
}

// readZipped reads the format of PyTorch since 1.6: a pickle, and a file for each storage.
func readZipped(files map[string][]byte) (stateDict, error) {
	if files["data.pkl"] == nil {
		return nil, errors.New("it is a zip archive, but not one of PyTorch's")
	}
	root, err := unpickle.Load(files["data.pkl"])
	if err != nil {
		return nil, err
	}
	storages := map[string][]byte{}
	for name, content := range files {
		if key, isStorage := strings.CutPrefix(name, "data/"); isStorage {
			storages[key] = content
		}
	}
	return extractStateDict(root.Value, storages)
}

// readLegacy reads the format of PyTorch before 1.6: five pickles, the last of which lists the storages that follow.
func readLegacy(content []byte) (stateDict, error) {
	const magicNumber = "119547037146038801333356"
	var pickles [5]unpickle.Pickle
	for i := range pickles {
		pickle, err := unpickle.Load(content)
		if err != nil {
			return nil, err
		}
		if i == 0 && scalarText(pickle.Value) != magicNumber {
			return nil, errors.New("it is a pickle, but not one of PyTorch's")
		}
		pickles[i] = pickle
		content = pickle.Rest
	}
	root, keys := pickles[3], pickles[4]
	classes := map[string]string{}
	for _, storage := range root.Persistent {
		key, class := describeStorage(storage)
		classes[key] = class
	}
	storages := map[string][]byte{}
	for _, item := range unpickle.Items(keys.Value) {
		key := scalarText(item)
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
	return extractStateDict(root.Value, storages)
}

// extractStateDict takes the tensors of a bare state dict, or of the one in a checkpoint.
func extractStateDict(root any, storages map[string][]byte) (stateDict, error) {
	entries := unpickle.Entries(root)
	for _, container := range []string{"model", "model_state_dict", "state_dict", "state_dict_backbone"} {
		if inner := unpickle.Entries(entries[container]); len(inner) > 0 {
			entries = inner
		}
	}
	room := copyLimit(storages)
	state := stateDict{}
	for name, value := range entries {
		stored, err := parseTensor(value)
		if errors.Is(err, errNoTensor) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		storage := storages[stored.key]
		if err := stored.checkFits(storage); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		state[name] = stored.array(storage)
		if !stored.isContiguous() {
			room -= len(state[name].Bytes)
		}
		if room < 0 {
			return nil, errors.New("the file is damaged: its tensors are many times larger than the data that it holds")
		}
	}
	if len(state) == 0 {
		return nil, fmt.Errorf("it holds no state dict, but perhaps a whole model.%s", byWayOfONNX)
	}
	return state, nil
}

// copyLimit is how many bytes the tensors that are not contiguous may take. Each is copied, and any number can share a storage.
func copyLimit(storages map[string][]byte) (limit int) {
	const copies = 8
	for _, storage := range storages {
		limit += copies * len(storage)
	}
	return limit
}
