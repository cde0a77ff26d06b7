package convert

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/tensor"
)

// Parts of what torch.save writes, as pickle opcodes.
const (
	legacyPreamble = "\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.\x80\x02M\xe9\x03.\x80\x02}."
	legacyStorages = "\x80\x02]U\x010a.\x06\x00\x00\x00\x00\x00\x00\x00" + sixFloats
	sixFloats      = "0000111122223333aaaabbbb"
)

// pickledTensor is a view of the storage with that key. Its arguments are opcodes too.
func pickledTensor(key, shape, strides string) string {
	return "ctorch._utils\n_rebuild_tensor_v2\n((U\x07storagectorch\nFloatStorage\n" + key + "U\x03cpuK\x06tQK\x00(" + shape + "t(" + strides + "t\x89tR"
}

func pickledDict(name, value string) string { return fmt.Sprintf("}U%c%s%ss", len(name), name, value) }

func FuzzStateDict(f *testing.F) {
	matrix := pickledTensor("U\x010", "K\x02K\x03", "K\x03K\x01")
	transposed := pickledTensor("U\x010", "K\x03K\x02", "K\x01K\x03")
	for _, root := range []string{
		pickledDict("layer1.0.bn1.weight", matrix),
		pickledDict("state_dict", pickledDict("model.input_layer.0.weight", transposed)),
		pickledDict("key that contains itself", pickledTensor("}q\x00K\x00h\x00s", "", "")),
		pickledDict("infinity times zero", pickledTensor("U\x010", "K\x00"+strings.Repeat("J\x00\x00\x00\x40", 40), strings.Repeat("K\x00", 41))),
		pickledDict("conv_sep.layers.0.weight", "ctorch._utils\n_rebuild_parameter\n"+matrix+"\x85R"),
	} {
		f.Add(legacyPreamble + "\x80\x02" + root + "." + legacyStorages)
		f.Add("\x80\x02" + root + ".")
	}
	f.Add("\x80\x02}q\x00K\x00h\x00s.") // in place of the magic number, a dictionary that contains itself
	f.Fuzz(func(t *testing.T, content string) {
		testkit.InProportion(t, len(content), func() {
			if state, err := readLegacy([]byte(content)); err == nil {
				checkStateDict(t, state)
			}
			if state, err := readZipped(map[string][]byte{"data.pkl": []byte(content), "data/0": []byte(sixFloats)}); err == nil {
				checkStateDict(t, state)
			}
		})
	})
}

func TestViewsOfOneStorageCannotFillTheMemory(t *testing.T) {
	transposed := pickledTensor("U\x010", "K\x03K\x02", "K\x01K\x03")
	read := func(views int) (stateDict, error) {
		root := "\x80\x02}"
		for i := range views {
			root += fmt.Sprintf("U\x02%02d%ss", i, transposed)
		}
		return readZipped(map[string][]byte{"data.pkl": []byte(root + "."), "data/0": []byte(sixFloats)})
	}
	if got := string(testkit.Must(read(2))["01"].Bytes); got != "000033331111aaaa2222bbbb" {
		t.Errorf("the transpose is %s", got)
	}
	_, err := read(20)
	testkit.Fails(t, err, "many times larger")
}

func checkStateDict(t *testing.T, state stateDict) {
	for name, array := range state {
		if len(array.Bytes) != tensor.Elements(array.Shape)*array.DType.Size() {
			t.Errorf("%s has shape %v and %d bytes", name, array.Shape, len(array.Bytes))
		}
	}
	if backbone, _, err := identify(state); err == nil && backbone.Name == "" {
		t.Error("it was taken for a network without a name")
	}
}
