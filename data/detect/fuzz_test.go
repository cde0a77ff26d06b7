package detect

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/internal/testkit"
)

func FuzzONNXInitializers(f *testing.F) {
	graph := &onnxpb.GraphProto{Initializer: []*onnxpb.TensorProto{{Name: new("w"), Dims: []int64{1}, RawData: []byte{0, 0, 128, 63}}}}
	whole := testkit.Must(proto.Marshal(&onnxpb.ModelProto{Graph: graph}))
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, content []byte) {
		testkit.InProportion(t, len(content), func() {
			weights, err := initializers(content)
			if err != nil {
				return
			}
			for name, raw := range weights {
				if !bytes.Contains(content, raw) {
					t.Errorf("the weight %q is not from the file", name)
				}
			}
		})
	})
}
