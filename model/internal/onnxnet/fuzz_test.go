package onnxnet

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model/internal/onnxtensor"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// seed pools the faces, and gives the result to one node, with a list of integers and a weight to take if it likes.
func seed(op string, inputs ...string) []byte {
	pair := func(name string) *onnxpb.AttributeProto {
		return &onnxpb.AttributeProto{Name: &name, Ints: []int64{2, 2}}
	}
	return testkit.Must(proto.Marshal(&onnxpb.ModelProto{
		IrVersion:   new(int64(8)),
		OpsetImport: []*onnxpb.OperatorSetIdProto{{Version: new(int64(17))}},
		Graph: &onnxpb.GraphProto{
			Input:       []*onnxpb.ValueInfoProto{{Name: new("x")}},
			Output:      []*onnxpb.ValueInfoProto{{Name: new("y")}},
			Initializer: []*onnxpb.TensorProto{onnxtensor.Encode("i", intArray([]int{1, -1}, 2)), onnxtensor.Encode("w", tensor.FloatArray([]float32{1, 2, 3}, 1, 3, 1, 1))},
			Node: []*onnxpb.NodeProto{
				{OpType: new("GlobalAveragePool"), Input: []string{"x"}, Output: []string{"p"}},
				{OpType: &op, Input: inputs, Output: []string{"y"}, Attribute: []*onnxpb.AttributeProto{pair("strides"), pair("kernel_shape")}},
			},
		},
	}))
}

// FuzzGraph wants an error or a network that runs. Most of the seeds are malformed nodes.
func FuzzGraph(f *testing.F) {
	for op := range operators {
		for _, inputs := range [][]string{nil, {"p"}, {"p", "i"}, {"p", "w"}, {"w", "p", "p"}, {"i", "i", "i"}, {"", "p"}} {
			f.Add(seed(op, inputs...))
		}
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		imported, err := Import(content, folder, &config.Input{Width: 32, Height: 32})
		if err != nil {
			return
		}
		var weights nn.Weights
		defer weights.Close()
		testkit.OK(t, tensor.Run(tensor.CPU, tensor.Inference, func(s *tensor.Scope) {
			vectors := New(weights.Builder(s, imported.Weights), imported.Graph).Forward(s, s.Zeros(3, 3, 32, 32))
			if vectors.Size(0) != 3 || vectors.Size(1) != imported.Features {
				t.Errorf("three faces give shape %v, for %d features", vectors.Shape(), imported.Features)
			}
		}))
	})
}
