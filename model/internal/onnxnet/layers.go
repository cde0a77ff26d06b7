package onnxnet

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/gridface/gridface/tensor"
)

var layers = map[string]operator{
	"Conv": convolution, "Gemm": gemm, "MatMul": func(c call) value { return product(c.s, c.inputs[0], c.inputs[1]) },
	"BatchNormalization": batchNorm, "InstanceNormalization": instanceNorm, "LayerNormalization": layerNorm, "LpNormalization": lengthNorm,
	"MaxPool": maxPool, "AveragePool": averagePool, "Softmax": softmax, "Resize": resize,
	"GlobalAveragePool": overTheImage(tensor.Tensor.Mean), "GlobalMaxPool": overTheImage(largest),
}

// sweep reads the geometry of a convolution or a pooling. Where the padding is uneven, more is what the far sides have beyond Pad.
func (c call) sweep(kernel []int) (sweep tensor.Sweep, more [2]int) {
	image := c.inputs[0].shape()
	if len(kernel) != 2 || len(image) != 4 {
		tensor.Fail("it is supported only on two axes")
	}
	pair := func(values []int, absent int) [2]int {
		if len(values) == 0 {
			return [2]int{absent, absent}
		}
		if slices.Min(values) < absent || slices.Max(values) > longestSide {
			tensor.Fail("its sizes %v are out of range", values)
		}
		return [2]int(values)
	}
	pads := c.ints("pads")
	sweep = tensor.Sweep{
		Size: pair(kernel, 1), Stride: pair(c.ints("strides"), 1), Dilation: pair(c.ints("dilations"), 1),
		Pad: pair(pads[:len(pads)/2], 0), Ceil: c.intOr("ceil_mode", 0) != 0,
	}
	far := pair(pads[len(pads)/2:], 0)
	for i := range more {
		if rule := c.text("auto_pad"); strings.HasPrefix(rule, "SAME") {
			size, stride := image[2+i], sweep.Stride[i]
			total := max((size-1)/stride*stride+(sweep.Size[i]-1)*sweep.Dilation[i]+1-size, 0)
			sweep.Pad[i] = total / 2
			if rule == "SAME_LOWER" {
				sweep.Pad[i] = total - total/2
			}
			far[i] = total - sweep.Pad[i]
		}
		more[i] = far[i] - sweep.Pad[i]
	}
	return sweep, more
}

// evenlyPadded puts zeros around x where the padding is uneven, which LibTorch's operators do not take.
func evenlyPadded(s *tensor.Scope, x tensor.Tensor, sweep *tensor.Sweep, more [2]int) tensor.Tensor {
	if more == [2]int{} {
		return x
	}
	near := sweep.Pad
	sweep.Pad = [2]int{}
	return x.Pad(s, near[1], near[1]+more[1], near[0], near[0]+more[0])
}

func convolution(c call) value {
	weight, bias, groups := c.weight(1), c.weight(2), c.intOr("group", 1)
	sweep, more := c.sweep(weight.Shape()[2:])
	return c.inputs[0].byRows(c.s, func(x tensor.Tensor) tensor.Tensor {
		x = evenlyPadded(c.s, x, &sweep, more)
		if square, isSquare := sweep.Square(); isSquare {
			return x.Conv2d(c.s, weight, bias, tensor.Conv{Stride: square.Stride, Pad: square.Pad, Groups: groups})
		}
		return x.ConvOver(c.s, weight, bias, sweep, groups)
	})
}

func maxPool(c call) value {
	s := c.s
	sweep, more := c.sweep(c.ints("kernel_shape"))
	return c.inputs[0].byRows(s, func(x tensor.Tensor) tensor.Tensor {
		if more != [2]int{} {
			const lowest = -1e30
			border := evenlyPadded(s, x.OnesLike(s), new(sweep), more).Plus(s, -1).Times(s, -lowest)
			x = evenlyPadded(s, x, &sweep, more).Add(s, border)
		}
		if square, isSquare := sweep.Square(); isSquare {
			return x.MaxPool(s, square)
		}
		return x.MaxOver(s, sweep)
	})
}

func averagePool(c call) value {
	s := c.s
	sweep, more := c.sweep(c.ints("kernel_shape"))
	if sweep.Dilation != [2]int{1, 1} {
		tensor.Fail("dilations are not supported")
	}
	countsPadding := c.intOr("count_include_pad", 0) != 0
	return c.inputs[0].byRows(s, func(x tensor.Tensor) tensor.Tensor {
		mean := func(x tensor.Tensor) tensor.Tensor {
			sweep := sweep
			x = evenlyPadded(s, x, &sweep, more)
			return x.MeanOver(s, sweep, countsPadding)
		}
		if countsPadding || more == [2]int{} {
			return mean(x)
		}
		return mean(x).Div(s, mean(x.OnesLike(s)))
	})
}

// resize takes the forms that PyTorch's interpolate is exported in.
func resize(c call) value {
	const firstWithModes = 11
	if c.opset < firstWithModes || c.attribute("axes") != nil || c.intOr("antialias", 0) != 0 || c.attribute("keep_aspect_ratio_policy") != nil && c.text("keep_aspect_ratio_policy") != "stretch" {
		tensor.Fail("this form of it is not supported")
	}
	from, to := c.inputs[0].shape(), c.list("", 3)
	if to == nil {
		for axis, scale := range numbersOf(*c.array(2)) {
			size := float64(from[axis]) * scale
			if size != math.Floor(size) {
				tensor.Fail("its scale %g gives no whole size", scale)
			}
			to = append(to, int(size))
		}
	}
	if len(checkSize(to)) != 4 || !slices.Equal(from[:2], to[:2]) {
		tensor.Fail("it is supported only on the last two axes of an image")
	}
	mode, places := cmp.Or(c.text("mode"), "nearest"), cmp.Or(c.text("coordinate_transformation_mode"), "half_pixel")
	return c.inputs[0].byRows(c.s, func(x tensor.Tensor) tensor.Tensor {
		switch {
		case mode == "nearest" && places == "asymmetric" && c.text("nearest_mode") == "floor":
			return x.ResizedNearest(c.s, to[2], to[3])
		case mode == "linear" && slices.Contains([]string{"half_pixel", "pytorch_half_pixel", "align_corners"}, places) && min(to[2], to[3]) > 1:
			return x.ResizedLinearly(c.s, to[2], to[3], places == "align_corners")
		}
		tensor.Fail("the mode %s is not supported with these coordinates and rounding", mode)
		return x
	})
}

func overTheImage(reduce reducer) operator {
	return func(c call) value { return reduced(c.s, reduce, c.inputs[0], countTo(c.inputs[0].rank())[2:]) }
}

func product(s *tensor.Scope, a, b value) value {
	switch {
	case a.rank() >= 1 && b.rank() == 2 && b.form == fixed && (a.form != merged || a.rank() > 1):
		return a.became(s, a.tensor.MatMul(s, b.tensor))
	case a.rank() < 2 || b.rank() < 2:
		tensor.Fail("a product of shapes %v and %v is not supported", a.shape(), b.shape())
	}
	tensors, result := aligned(s, 2, a, b)
	return result.became(s, tensors[0].MatMul(s, tensors[1]))
}

func gemm(c call) value {
	s, a, b := c.s, c.inputs[0], c.inputs[1]
	alpha, beta := c.floatOr("alpha", 1), c.floatOr("beta", 1)
	if a.rank() > 2 { // converters from MXNet leave the flattening out
		a = a.reshaped(s, []int{a.shape()[0], tensor.Elements(a.shape()[1:])})
	}
	if c.intOr("transA", 0) != 0 {
		a = transposed(s, a, []int{1, 0})
	}
	isTransposed := c.intOr("transB", 0) != 0
	hasPlainBias := !c.has(2) || c.inputs[2].form == fixed && slices.Equal(c.inputs[2].shape(), b.shape()[:1])
	if isTransposed && b.form == fixed && hasPlainBias && alpha == 1 && beta == 1 {
		return a.became(s, a.tensor.Linear(s, b.tensor, c.weight(2)))
	}
	if isTransposed {
		b = transposed(s, b, []int{1, 0})
	}
	result := product(s, a, b)
	result.tensor = result.tensor.Times(s, alpha)
	if !c.has(2) {
		return result
	}
	return combined(s, tensor.Tensor.Add, result, c.inputs[2].became(s, c.inputs[2].tensor.Times(s, beta)))
}

// norm needs the node's own epsilon to be in the variance, where an import puts it.
func (c call) norm() tensor.Norm {
	return tensor.Norm{Weight: c.weight(1), Bias: c.weight(2), Mean: c.weight(3), Variance: c.weight(4)}
}

func batchNorm(c call) value {
	if c.intOr("training_mode", 0) != 0 {
		tensor.Fail("it was exported in training mode: call eval() on the model first")
	}
	return c.inputs[0].byRows(c.s, func(x tensor.Tensor) tensor.Tensor { return tensor.Normalise(c.s, tensor.Branch{X: x, Norm: c.norm()}) })
}

func instanceNorm(c call) value {
	s := c.s
	return c.inputs[0].byRows(s, func(x tensor.Tensor) tensor.Tensor {
		image := x.Shape()[2:]
		byChannel := slices.Concat([]int{-1}, ones(len(image)))
		normalised := x.LayerNorm(s, image, tensor.Tensor{}, tensor.Tensor{}, c.floatOr("epsilon", 1e-5))
		return normalised.Mul(s, c.weight(1).Reshape(s, byChannel...)).Add(s, c.weight(2).Reshape(s, byChannel...))
	})
}

func layerNorm(c call) value {
	axis := c.inputs[0].axis(c.intOr("axis", -1))
	x := c.inputs[0].apart(c.s, axis)
	return x.became(c.s, x.tensor.LayerNorm(c.s, x.shape()[axis:], c.weight(1), c.weight(2), c.floatOr("epsilon", 1e-5)))
}

func lengthNorm(c call) value {
	if c.intOr("p", 2) != 2 {
		tensor.Fail("only p=2 is supported")
	}
	axis := c.inputs[0].axis(c.intOr("axis", -1))
	x := c.inputs[0].apart(c.s, axis)
	return x.became(c.s, x.tensor.Div(c.s, x.tensor.Norm(c.s, axis+x.shift()).AtLeast(c.s, 1e-12)))
}

func softmax(c call) value {
	s, x := c.s, c.inputs[0]
	along := func(x value, axis int) value {
		x = x.apart(s, axis)
		return x.became(s, x.tensor.Softmax(s, axis+x.shift()))
	}
	const firstAlongOneAxis = 13 // earlier opsets take all axes from the given one together
	if c.opset >= firstAlongOneAxis {
		return along(x, x.axis(c.intOr("axis", -1)))
	}
	shape, axis := x.shape(), x.axis(c.intOr("axis", 1))
	if axis == len(shape)-1 {
		return along(x, axis)
	}
	return along(x.reshaped(s, slices.Concat(shape[:axis], []int{tensor.Elements(shape[axis:])})), axis).reshaped(s, shape)
}
