package onnxnet

import (
	"math"
	"slices"

	"github.com/gridface/gridface/tensor"
)

var rearrangements = map[string]operator{
	"Identity": same, "Dropout": same,
	"Shape": shapeOf, "Size": func(c call) value { return c.constant(intArray([]int{tensor.Elements(c.inputs[0].shape())})) },
	"ConstantOfShape": filled, "Range": arange,
	"Reshape": reshape, "Flatten": flatten, "Squeeze": squeeze, "Unsqueeze": unsqueeze, "Transpose": transpose,
	"Concat": concat, "Split": split, "Slice": slice, "Gather": gather, "Expand": expand, "Tile": tile, "Pad": pad,
}

// Limits on what a few bytes of a graph can ask for.
const (
	longestSide  = 4096
	mostElements = 1 << 26
)

func checkSize(shape []int) []int {
	count := 1.0
	for _, size := range shape {
		count *= float64(max(size, 1))
	}
	if count > mostElements || len(shape) > 0 && slices.Min(shape) < 0 {
		tensor.Fail("shape %v is past the limit of %d values", shape, mostElements)
	}
	return shape
}

func same(c call) value { return c.inputs[0] }

// bounded resolves a position that may count from the end, or lie beyond one.
func bounded(position, size, least, most int) int {
	if position < 0 {
		position += size
	}
	return min(max(position, least), most)
}

func shapeOf(c call) value {
	shape := c.inputs[0].shape()
	rank := len(shape)
	start := bounded(c.intOr("start", 0), rank, 0, rank)
	part := shape[start:bounded(c.intOr("end", rank), rank, start, rank)]
	return c.constant(intArray(part, len(part)))
}

func filled(c call) value {
	one := c.s.Zeros()
	if a := c.attribute("value"); a != nil {
		one = c.s.FromArray(mustDecode(a.GetT())).Reshape(c.s)
	}
	return value{tensor: one.Expand(c.s, checkSize(c.list("", 0))...)}
}

func arange(c call) value {
	start, limit, step := c.number(0), c.number(1), c.number(2)
	count := max(math.Ceil((limit-start)/step), 0)
	if !(count <= mostElements) {
		tensor.Fail("it counts past the limit of %d values", mostElements)
	}
	positions := c.s.Ints(countTo(int(count))).To(c.s, tensor.Float64)
	return value{tensor: positions.Times(c.s, step).Plus(c.s, start).To(c.s, c.x().DType())}
}

func reshape(c call) value {
	from, to := c.inputs[0].shape(), c.list("shape", 1)
	if len(to) > 0 && len(from) > 0 && to[0] == c.intOr(batchAttribute, 1) && from[0] == 1 && to[0] > 1 {
		to[0] = 1
	}
	for i := range to {
		if to[i] == 0 && c.intOr("allowzero", 0) == 0 {
			to[i] = from[i]
		}
	}
	if free := slices.Index(to, -1); free >= 0 {
		to[free] = 1
		to[free] = tensor.Elements(from) / tensor.Elements(to)
	}
	return c.inputs[0].reshaped(c.s, to)
}

func flatten(c call) value {
	shape := c.inputs[0].shape()
	axis := bounded(c.intOr("axis", 1), len(shape), 0, len(shape))
	return c.inputs[0].reshaped(c.s, []int{tensor.Elements(shape[:axis]), tensor.Elements(shape[axis:])})
}

func squeeze(c call) value {
	x, axes := c.inputs[0], c.list("axes", 1)
	if axes == nil {
		return x.reshaped(c.s, slices.DeleteFunc(x.shape(), func(size int) bool { return size == 1 }))
	}
	for i := range axes {
		axes[i] = x.axis(axes[i])
	}
	return x.reshaped(c.s, without(x.shape(), axes))
}

func unsqueeze(c call) value {
	shape, axes := c.inputs[0].shape(), c.list("axes", 1)
	rank := len(shape) + len(axes)
	for i := range axes {
		axes[i] = (axes[i] + rank) % rank
	}
	for _, axis := range slices.Sorted(slices.Values(axes)) {
		shape = slices.Insert(shape, axis, 1)
	}
	return c.inputs[0].reshaped(c.s, shape)
}

func transpose(c call) value {
	order := c.ints("perm")
	if order == nil {
		order = countTo(c.inputs[0].rank())
		slices.Reverse(order)
	}
	return transposed(c.s, c.inputs[0], order)
}

func transposed(s *tensor.Scope, x value, order []int) value {
	if order[0] != 0 {
		x = x.apart(s, 0)
	}
	axes := make([]int, x.shift())
	for _, axis := range order {
		axes = append(axes, x.axis(axis)+x.shift())
	}
	return x.became(s, x.tensor.Permute(s, axes...))
}

func concat(c call) value {
	s, axis := c.s, c.inputs[0].axis(c.intOr("axis", 0))
	var result value
	for _, part := range c.inputs {
		result.form = max(result.form, part.form)
	}
	if result.form == merged && axis == 0 {
		result.form = stacked
	}
	var parts []tensor.Tensor
	for _, part := range c.inputs {
		switch {
		case result.form == fixed:
		case part.form == fixed: // as a class token is
			part.tensor = c.zeroForEachFace(part.rank()+result.shift()).Add(s, part.tensor)
		case result.form == stacked:
			part = part.apart(s, 0)
		}
		parts = append(parts, part.tensor)
	}
	return result.became(s, tensor.Concat(s, axis+result.shift(), parts...))
}

// zeroForEachFace is [N, 1, 1 …]. It is made from the input, so that a trace leaves N free.
func (c call) zeroForEachFace(rank int) tensor.Tensor {
	s := c.s
	corner := c.faces.Detach(s).Slice(s, 1, 0, 1).Slice(s, 2, 0, 1).Slice(s, 3, 0, 1)
	return corner.Times(s, 0).Reshape(s, slices.Concat([]int{-1}, ones(rank-1))...)
}

// split gives one of its parts, as an import makes a node for each.
func split(c call) value {
	x, sizes := c.inputs[0], c.list("split", 1)
	axis, part := x.axis(c.intOr("axis", 0)), c.intOr(partAttribute, 0)
	if sizes == nil {
		parts := c.intOr(partsAttribute, 1)
		sizes = slices.Repeat([]int{(x.shape()[axis] + parts - 1) / parts}, parts)
	}
	start := 0
	for _, size := range sizes[:part] {
		start += size
	}
	return sliced(c.s, x, axis, start, start+sizes[part], 1)
}

func slice(c call) value {
	x := c.inputs[0]
	starts, ends, axes, steps := c.list("starts", 1), c.list("ends", 2), c.list("axes", 3), c.list("", 4)
	if axes == nil {
		axes = countTo(len(starts))
	}
	if steps == nil {
		steps = ones(len(starts))
	}
	for i, axis := range axes {
		x = sliced(c.s, x, x.axis(axis), starts[i], ends[i], steps[i])
	}
	return x
}

func sliced(s *tensor.Scope, x value, axis, start, end, step int) value {
	size := x.shape()[axis]
	x = x.apart(s, axis)
	t, axis := x.tensor, axis+x.shift()
	if step > 0 {
		start, end = bounded(start, size, 0, size), bounded(end, size, 0, size)
	} else {
		t, step = t.Flip(s, axis), -step
		start, end = size-1-bounded(start, size, 0, size-1), size-1-bounded(end, size, -1, size-1)
	}
	t = t.Slice(s, axis, start, end)
	if step != 1 {
		t = t.Every(s, axis, step)
	}
	return x.became(s, t)
}

func gather(c call) value {
	s, x, positions := c.s, c.inputs[0], c.list("", 1)
	shape, axis := x.shape(), x.axis(c.intOr("axis", 0))
	x = x.apart(s, axis)
	if c.inputs[1].rank() == 0 {
		return x.became(s, x.tensor.Select(s, axis+x.shift(), positions[0]))
	}
	index := c.weight(1).Reshape(s, -1).To(s, tensor.Float32)
	if slices.Min(positions) < 0 {
		index = index.Where(s, index.Above(s, -1), index.Plus(s, float64(shape[axis])))
	}
	shape = checkSize(slices.Concat(shape[:axis], c.inputs[1].shape(), shape[axis+1:]))
	return x.became(s, x.tensor.Take(s, axis+x.shift(), index.To(s, tensor.Int64))).reshaped(s, shape)
}

func expand(c call) value {
	x, target := c.inputs[0], c.list("", 1)
	rank := max(x.rank(), len(target))
	from := slices.Concat(ones(rank-x.rank()), x.shape())
	target = checkSize(slices.Concat(ones(rank-len(target)), target))
	x = x.reshaped(c.s, from).apart(c.s, 0)
	sizes := slices.Repeat([]int{-1}, rank+x.shift())
	for axis, size := range target {
		if size != 1 {
			sizes[axis+x.shift()] = size
			from[axis] = size
		}
	}
	checkSize(from)
	return x.became(c.s, x.tensor.Expand(c.s, sizes...))
}

func tile(c call) value {
	x := c.inputs[0]
	for axis, times := range c.list("", 1) {
		if times == 1 {
			continue
		}
		if times > longestSide {
			tensor.Fail("it repeats more than %d times", longestSide)
		}
		checkSize(append(x.shape(), times))
		x = x.apart(c.s, axis)
		x = x.became(c.s, tensor.Concat(c.s, axis+x.shift(), slices.Repeat([]tensor.Tensor{x.tensor}, times)...))
	}
	return x
}

func pad(c call) value {
	if mode := c.text("mode"); mode != "" && mode != "constant" {
		tensor.Fail("the mode %s is not supported", mode)
	}
	s, x := c.s, c.inputs[0]
	pads, axes, level := c.list("pads", 1), c.list("", 3), c.floatOr("value", 0)
	if axes == nil {
		axes = countTo(x.rank())
	}
	if c.has(2) {
		level = c.number(2)
	}
	shape := x.shape()
	widths := make([]int, 2*len(shape)) // from the last axis to the first
	for i, axis := range axes {
		axis = x.axis(axis)
		near, far := pads[i], pads[len(axes)+i]
		copy(widths[2*(len(shape)-1-axis):], []int{near, far})
		shape[axis] += near + far
		if near != 0 || far != 0 {
			x = x.apart(s, axis)
		}
	}
	checkSize(shape)
	padded := x.tensor.Pad(s, widths...)
	if level != 0 {
		padded = padded.Add(s, x.tensor.OnesLike(s).Pad(s, widths...).Plus(s, -1).Times(s, -level))
	}
	return x.became(s, padded)
}
