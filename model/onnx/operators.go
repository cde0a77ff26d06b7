package onnx

import (
	"math"
	"slices"
	"strings"

	"github.com/gridface/gridface/tensor"
)

// Operators that differ only in name.
var (
	unaryNames = map[string]string{
		"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "abs": "Abs",
		"neg": "Neg", "floor": "Floor", "hardswish": "HardSwish", "reciprocal": "Reciprocal",
		"sin": "Sin", "cos": "Cos", "erf": "Erf",
	}
	binaryNames = map[string]string{
		"mul": "Mul", "pow": "Pow", "matmul": "MatMul", "mm": "MatMul", "bmm": "MatMul",
		"clamp_min": "Max", "clamp_max": "Min", "maximum": "Max", "minimum": "Min",
	}
	identities = []string{"contiguous", "clone", "detach", "Int", "NumToTensor", "ScalarImplicit"}
)

// translate emits the nodes for one operator, and returns the name of their result.
// Each family reports whether it knows the operator, in the form in which it is called.
func (c call) translate() string {
	_, name, _ := strings.Cut(c.Op, "::")
	if isInPlace(name) {
		name = strings.TrimSuffix(name, "_")
	}
	if op, found := unaryNames[name]; found {
		return c.emit(op, c.operand(0))
	}
	if op, found := binaryNames[name]; found {
		return c.emit(op, c.operand(0), c.operand(1))
	}
	if slices.Contains(identities, name) {
		return c.in(0)
	}
	for _, family := range []func(string) (string, bool){c.plumbing, c.arithmetic, c.layer, c.rearrangement} {
		if output, found := family(name); found {
			return output
		}
	}
	return c.unsupported("")
}

func (c call) plumbing(name string) (string, bool) {
	switch name {
	case "Constant":
		switch {
		case c.Constant != nil:
			return c.constant(c.graph.Constants[*c.Constant]), true
		case c.Float != nil:
			return c.float(*c.Float), true
		case len(c.Ints) > 0:
			return c.index(c.Ints[0]), true
		}
		return "", true
	case "ListConstruct":
		arguments := []any{attribute{"axis", int64(0)}}
		for i := range c.Inputs {
			arguments = append(arguments, c.emit("Reshape", c.in(i), c.vector(1)))
		}
		return c.emit("Concat", arguments...), true
	case "size":
		if len(c.Inputs) == 1 {
			return c.emit("Shape", c.in(0)), true
		}
		return c.emit("Gather", c.emit("Shape", c.in(0)), c.index(c.axis(1))), true
	case "__getitem__":
		return c.emit("Gather", c.sizes(0), c.in(1)), true
	case "to", "type_as":
		return c.operand(0), true
	}
	return "", false
}

func (c call) arithmetic(name string) (string, bool) {
	switch name {
	case "add", "sub":
		other := c.operand(1)
		if len(c.Inputs) > 2 && c.number(2) != 1 {
			other = c.emit("Mul", other, c.operand(2))
		}
		return c.emit(map[string]string{"add": "Add", "sub": "Sub"}[name], c.operand(0), other), true
	case "div":
		return c.emit("Div", c.operand(0), c.operand(1)), len(c.Inputs) == 2 && c.Shape != nil // a third asks for rounding
	case "clamp", "hardtanh":
		return c.emit("Clip", c.operand(0), c.operand(1), c.operand(2)), true
	case "isnan":
		return c.emit("IsNaN", c.in(0)), true
	case "logical_not":
		return c.emit("Not", c.as(0, tensor.Bool)), true
	case "where":
		return c.emit("Where", c.in(0), c.operand(1), c.operand(2)), len(c.Inputs) == 3
	case "amax":
		return c.reduce("ReduceMax", 1), true
	case "eq", "gt":
		return c.emit(map[string]string{"eq": "Equal", "gt": "Greater"}[name], c.as(0, tensor.Float32), c.as(1, tensor.Float32)), true
	case "cumsum":
		return c.emit("CumSum", c.operand(0), c.index(c.axis(1))), true
	case "sum":
		return c.emit("ReduceSum", c.operand(0), c.vector(c.ints(1)...), attribute{"keepdims", c.intOr(2, 0)}), len(c.Inputs) == 4
	case "mean":
		return c.reduce("ReduceMean", 1), len(c.Inputs) == 4
	case "norm", "linalg_vector_norm":
		return c.reduce("ReduceL2", 2), len(c.Inputs) >= 4 && c.number(1) == 2
	}
	return "", false
}

func (c call) reduce(op string, axes int) string {
	if len(c.ints(axes)) == 0 {
		return c.unsupported(" over all axes")
	}
	return c.emit(op, c.operand(0), attribute{"axes", c.ints(axes)}, attribute{"keepdims", c.intOr(axes+1, 0)})
}

// pair reads a size that is given once or for both axes.
func (c call) pair(i int) []int64 {
	values := c.ints(i)
	if len(values) == 0 {
		c.unsupported(" with this form of its sizes")
		return []int64{1, 1}
	}
	return []int64{values[0], values[len(values)-1]}
}

func (c call) pads(i int) attribute { return attribute{"pads", slices.Repeat(c.pair(i), 2)} }

func (c call) layer(name string) (string, bool) {
	switch name {
	case "conv2d", "_convolution":
		groups := c.intOr(6, 1)
		transposed := false
		if name == "_convolution" { // it has transposed and output_padding before groups
			transposed = c.intOr(6, 0) != 0
			groups = c.intOr(8, 1)
		}
		return c.emit("Conv", c.in(0), c.in(1), c.in(2), attribute{"strides", c.pair(3)}, c.pads(4),
			attribute{"dilations", c.pair(5)}, attribute{"group", groups}), !transposed && c.rank() == 4
	case "batch_norm":
		return c.batchNorm(), c.intOr(5, 0) == 0
	case "linear":
		product := c.emit("MatMul", c.in(0), c.emit("Transpose", c.in(1)))
		if c.in(2) == "" {
			return product, true
		}
		return c.emit("Add", product, c.in(2)), true
	case "prelu":
		byChannel := append([]int64{-1}, slices.Repeat([]int64{1}, max(int(c.rank())-2, 0))...)
		return c.emit("PRelu", c.in(0), c.emit("Reshape", c.in(1), c.vector(byChannel...))), true
	case "upsample_nearest2d":
		return c.resized("nearest", "asymmetric"), true
	case "upsample_bilinear2d":
		return c.resized("linear", []string{"half_pixel", "align_corners"}[c.intOr(2, 0)]), true
	case "softplus":
		return c.emit("Softplus", c.in(0)), c.number(1) == 1
	case "softmax":
		return c.emit("Softmax", c.in(0), attribute{"axis", c.axis(1)}), true
	case "layer_norm":
		return c.layerNorm(), true
	case "leaky_relu":
		return c.emit("LeakyRelu", c.in(0), attribute{"alpha", c.number(1)}), true
	case "dropout", "feature_dropout":
		return c.in(0), c.intOr(2, 0) == 0
	case "max_pool2d":
		return c.pool("MaxPool", attribute{"dilations", c.pair(4)}, attribute{"ceil_mode", c.intOr(5, 0)}), true
	case "avg_pool2d":
		return c.pool("AveragePool", attribute{"count_include_pad", c.intOr(5, 1)}, attribute{"ceil_mode", c.intOr(4, 0)}), c.ints(6) == nil
	case "adaptive_avg_pool2d":
		return c.emit("GlobalAveragePool", c.in(0)), slices.Equal(c.Shape[len(c.Shape)-2:], []int{1, 1})
	case "grid_sampler":
		padding := []string{"zeros", "border", "reflection"}[c.intOr(3, 0)]
		return c.emit("GridSample", c.in(0), c.in(1), attribute{"padding_mode", padding}, attribute{"align_corners", c.intOr(4, 0)}), c.intOr(2, 0) == 0
	}
	return "", false
}

func (c call) batchNorm() string {
	orFilled := func(i int, value float32) string {
		if name := c.in(i); name != "" {
			return name
		}
		return c.constant(tensor.FloatArray(slices.Repeat([]float32{value}, c.Shape[1]), c.Shape[1]))
	}
	return c.emit("BatchNormalization", c.in(0), orFilled(1, 1), orFilled(2, 0), c.in(3), c.in(4), attribute{"epsilon", c.number(7)})
}

// resized needs the size, not a scale.
func (c call) resized(mode, coordinates string) string {
	sizes := c.emit("Concat", c.emit("Shape", c.in(0), attribute{"end", int64(2)}), c.vector(c.pair(1)...), attribute{"axis", int64(0)})
	return c.emit("Resize", c.in(0), "", "", sizes,
		attribute{"mode", mode}, attribute{"coordinate_transformation_mode", coordinates}, attribute{"nearest_mode", "floor"})
}

func (c call) layerNorm() string {
	shape := c.argument(0).Shape[int(c.rank())-len(c.ints(1)):]
	scale := c.in(2)
	if scale == "" {
		scale = c.constant(tensor.FloatArray(slices.Repeat([]float32{1}, tensor.Elements(shape)), shape...))
	}
	return c.emit("LayerNormalization", c.in(0), scale, c.in(3), attribute{"axis", int64(-len(shape))}, attribute{"epsilon", c.number(4)})
}

// padded turns PyTorch's pairs, which start at the last axis, into ONNX's two rows.
func (c call) padded() string {
	rank := int(c.rank())
	pads := make([]int64, 2*rank)
	for i, width := range c.ints(1) {
		pads[i%2*rank+rank-1-i/2] = width
	}
	return c.emit("Pad", c.in(0), c.vector(pads...), c.float(c.number(2)))
}

func (c call) pool(op string, further ...any) string {
	strides := c.pair(1)
	if len(c.ints(2)) > 0 {
		strides = c.pair(2)
	}
	return c.emit(op, append(further, c.in(0), attribute{"kernel_shape", c.pair(1)}, attribute{"strides", strides}, c.pads(3))...)
}

func (c call) rearrangement(name string) (string, bool) {
	switch name {
	case "reshape", "view":
		return c.emit("Reshape", c.in(0), c.sizes(1)), true
	case "reshape_as", "view_as":
		return c.emit("Reshape", c.in(0), c.emit("Shape", c.in(1))), true
	case "expand_as":
		return c.emit("Expand", c.in(0), c.emit("Shape", c.in(1))), true
	case "expand": // -1 keeps an axis, and so does broadcasting against 1
		return c.emit("Expand", c.in(0), c.emit("Abs", c.sizes(1))), true
	case "flatten":
		if c.axis(1) > 0 && c.axis(2) == c.rank()-1 { // without Shape, which OpenCV 4 would fix to one batch size
			return c.emit("Reshape", c.in(0), c.vector(append(make([]int64, c.axis(1)), -1)...)), true
		}
		before := c.emit("Shape", c.in(0), attribute{"end", c.axis(1)})
		after := c.emit("Shape", c.in(0), attribute{"start", c.axis(2) + 1})
		return c.emit("Reshape", c.in(0), c.emit("Concat", before, c.vector(-1), after, attribute{"axis", int64(0)})), true
	case "unsqueeze":
		return c.emit("Unsqueeze", c.in(0), c.vector(c.ints(1)...)), true
	case "squeeze":
		return c.emit("Squeeze", c.in(0), c.vector(c.ints(1)...)), len(c.Shape) == int(c.rank())-len(c.ints(1)) && len(c.Inputs) == 2
	case "permute", "transpose", "t":
		return c.emit("Transpose", c.in(0), attribute{"perm", c.order(name)}), true
	case "select":
		return c.emit("Gather", c.in(0), c.in(2), attribute{"axis", c.axis(1)}), true
	case "index_select":
		return c.emit("Gather", c.in(0), c.in(2), attribute{"axis", c.axis(1)}), true
	case "constant_pad_nd":
		return c.padded(), true
	case "gather":
		return c.emit("GatherElements", c.in(0), c.in(2), attribute{"axis", c.axis(1)}), true
	case "slice":
		return c.emit("Slice", c.in(0), c.vector(c.intOr(2, 0)), c.vector(c.intOr(3, math.MaxInt64)),
			c.vector(c.axis(1)), c.vector(c.intOr(4, 1))), c.Shape != nil
	case "flip":
		all := func(value int64) string { return c.vector(slices.Repeat([]int64{value}, len(c.ints(1)))...) }
		return c.emit("Slice", c.in(0), all(-1), all(math.MinInt64+1), c.vector(c.ints(1)...), all(-1)), true
	case "cat":
		list := call{c.converter, c.argument(0)}
		arguments := []any{attribute{"axis", c.intOr(1, 0)}}
		for i := range list.Inputs {
			arguments = append(arguments, list.as(i, c.DType))
		}
		return c.emit("Concat", arguments...), list.Op == "prim::ListConstruct"
	}
	return "", false
}

func (c call) order(name string) (order []int64) {
	rank := c.rank()
	for axis := range rank {
		order = append(order, axis)
	}
	switch name {
	case "permute":
		for i, axis := range c.ints(1) {
			order[i] = (axis + rank) % rank
		}
	case "transpose":
		order[c.axis(1)], order[c.axis(2)] = c.axis(2), c.axis(1)
	default:
		slices.Reverse(order)
	}
	return order
}
