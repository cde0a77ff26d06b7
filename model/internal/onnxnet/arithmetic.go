package onnxnet

import (
	"math"
	"slices"

	"github.com/gridface/gridface/internal/onnxpb"
	"github.com/gridface/gridface/tensor"
)

var arithmetic = map[string]operator{
	"Abs": unary(tensor.Tensor.Abs), "Cos": unary(tensor.Tensor.Cos), "Erf": unary(tensor.Tensor.Erf), "Exp": unary(tensor.Tensor.Exp),
	"Floor": unary(tensor.Tensor.Floor), "IsNaN": unary(tensor.Tensor.IsNaN), "Log": unary(tensor.Tensor.Log), "Neg": unary(tensor.Tensor.Neg),
	"Not": unary(tensor.Tensor.Not), "Relu": unary(tensor.Tensor.ReLU), "Sigmoid": unary(tensor.Tensor.Sigmoid), "Sin": unary(tensor.Tensor.Sin),
	"Softplus": unary(tensor.Tensor.Softplus), "Sqrt": unary(tensor.Tensor.Sqrt), "Tanh": unary(tensor.Tensor.Tanh),
	"HardSwish":  unary(tensor.Tensor.HardSwish),
	"Reciprocal": unary(func(x tensor.Tensor, s *tensor.Scope) tensor.Tensor { return x.Power(s, -1) }),
	"Ceil":       unary(func(x tensor.Tensor, s *tensor.Scope) tensor.Tensor { return x.Neg(s).Floor(s).Neg(s) }),
	"Mish":       unary(func(x tensor.Tensor, s *tensor.Scope) tensor.Tensor { return x.Mul(s, x.Softplus(s).Tanh(s)) }),

	"Add": chained(tensor.Tensor.Add), "Sum": chained(tensor.Tensor.Add), "Sub": chained(tensor.Tensor.Sub), "Mul": chained(tensor.Tensor.Mul),
	"Max": chained(tensor.Tensor.Maximum), "Min": chained(tensor.Tensor.Minimum), "Div": chained(quotient), "Mod": chained(remainder),
	"And": chained(tensor.Tensor.Minimum), "Or": chained(tensor.Tensor.Maximum),
	"Equal": chained(tensor.Tensor.Equal), "Greater": chained(tensor.Tensor.Greater),
	"Less": chained(func(a tensor.Tensor, s *tensor.Scope, b tensor.Tensor) tensor.Tensor { return b.Greater(s, a) }),

	"Cast": cast, "CastLike": castLike, "Clip": clip, "CumSum": cumulativeSum, "Gelu": gelu, "HardSigmoid": hardSigmoid,
	"LeakyRelu": leakyReLU, "PRelu": prelu, "Pow": power, "Where": where,

	"ReduceMean": reduction(tensor.Tensor.Mean), "ReduceSum": reduction(tensor.Tensor.Sum), "ReduceMax": reduction(largest),
	"ReduceL2": reduction(func(x tensor.Tensor, s *tensor.Scope, axes ...int) tensor.Tensor {
		return x.Square(s).Sum(s, axes...).Sqrt(s)
	}),
}

func unary(f func(tensor.Tensor, *tensor.Scope) tensor.Tensor) operator {
	return func(c call) value { return c.gives(f(c.x(), c.s)) }
}

// x is the tensor of the first input, and gives is for a result of the same form.
func (c call) x() tensor.Tensor            { return c.inputs[0].tensor }
func (c call) gives(t tensor.Tensor) value { return c.inputs[0].became(c.s, t) }

func chained(f func(tensor.Tensor, *tensor.Scope, tensor.Tensor) tensor.Tensor) operator {
	return func(c call) value {
		result := c.inputs[0]
		for _, next := range c.inputs[1:] {
			result = combined(c.s, f, result, next)
		}
		return result
	}
}

// quotient rounds that of integers toward zero.
func quotient(a tensor.Tensor, s *tensor.Scope, b tensor.Tensor) tensor.Tensor {
	if a.DType() == tensor.Int64 {
		return a.To(s, tensor.Float64).Div(s, b).To(s, tensor.Int64)
	}
	return a.Div(s, b)
}

func remainder(a tensor.Tensor, s *tensor.Scope, b tensor.Tensor) tensor.Tensor {
	if a.DType() != tensor.Int64 {
		tensor.Fail("it is supported only for integers")
	}
	return a.Sub(s, a.To(s, tensor.Float64).Div(s, b).Floor(s).To(s, tensor.Int64).Mul(s, b))
}

func cast(c call) value {
	return c.converted(widened(onnxpb.TensorProto_DataType(c.intOr("to", 0))))
}

func castLike(c call) value { return c.converted(c.inputs[1].tensor.DType()) }

// converted leaves the precision of floating-point values to the scope.
func (c call) converted(to tensor.DType) value {
	isFloat := func(d tensor.DType) bool { return d != tensor.Int64 && d != tensor.Bool }
	if isFloat(to) && isFloat(c.x().DType()) {
		return c.inputs[0]
	}
	return c.gives(c.x().To(c.s, to))
}

func clip(c call) value {
	low, high := c.clipLimits()
	return c.gives(c.x().Clamp(c.s, low, high).To(c.s, c.x().DType()))
}

func (c call) clipLimits() (low, high float64) {
	low, high = c.floatOr("min", -math.MaxFloat32), c.floatOr("max", math.MaxFloat32)
	if c.has(1) {
		low = c.number(1)
	}
	if c.has(2) {
		high = c.number(2)
	}
	const unlimited = 1e38 // bf16 ends a little before float32 does
	return max(low, -unlimited), min(high, unlimited)
}

func cumulativeSum(c call) value {
	if c.intOr("exclusive", 0) != 0 || c.intOr("reverse", 0) != 0 {
		tensor.Fail("exclusive and reverse sums are not supported")
	}
	axis := c.inputs[0].axis(int(c.number(1)))
	x := c.inputs[0].apart(c.s, axis)
	return x.became(c.s, x.tensor.RunningSum(c.s, axis+x.shift()))
}

func gelu(c call) value {
	s, x := c.s, c.x()
	if c.text("approximate") != "tanh" {
		return c.gives(x.GELU(s))
	}
	inner := x.Add(s, x.Power(s, 3).Times(s, 0.044715)).Times(s, math.Sqrt(2/math.Pi))
	return c.gives(x.Mul(s, inner.Tanh(s).Plus(s, 1)).Times(s, 0.5))
}

func hardSigmoid(c call) value {
	return c.gives(c.x().Times(c.s, c.floatOr("alpha", 0.2)).Plus(c.s, c.floatOr("beta", 0.5)).Clamp(c.s, 0, 1))
}

func leakyReLU(c call) value {
	s, x := c.s, c.x()
	return c.gives(x.ReLU(s).Add(s, x.AtMost(s, 0).Times(s, c.floatOr("alpha", 0.01))))
}

func prelu(c call) value {
	s, x, slopes := c.s, c.inputs[0], c.inputs[1]
	if slopes.form == fixed && isByChannel(slopes.shape(), x.rank()) {
		return x.byRows(s, func(t tensor.Tensor) tensor.Tensor { return t.PReLU(s, slopes.tensor.Reshape(s, -1)) })
	}
	negative := combined(s, tensor.Tensor.Mul, c.gives(x.tensor.AtMost(s, 0)), slopes)
	return combined(s, tensor.Tensor.Add, c.gives(x.tensor.ReLU(s)), negative)
}

// isByChannel reports whether a shape, broadcast against a rank, varies only along axis 1.
func isByChannel(shape []int, rank int) bool {
	channels := len(shape) - rank + 1
	return rank >= 2 && (tensor.Elements(shape) == 1 || channels >= 0 && channels < len(shape) && shape[channels] == tensor.Elements(shape))
}

func power(c call) value {
	if exponent := c.inputs[1]; exponent.form == fixed && tensor.Elements(exponent.shape()) == 1 && exponent.rank() <= c.inputs[0].rank() {
		return c.gives(c.x().Power(c.s, c.number(1)).To(c.s, c.x().DType()))
	}
	return combined(c.s, tensor.Tensor.Raised, c.inputs[0], c.inputs[1])
}

func where(c call) value {
	tensors, result := aligned(c.s, 0, c.inputs...)
	return result.became(c.s, tensors[1].Where(c.s, tensors[0].To(c.s, tensor.Bool), tensors[2]))
}

func largest(x tensor.Tensor, s *tensor.Scope, axes ...int) tensor.Tensor {
	for _, axis := range axes {
		x = x.Max(s, axis)
	}
	return x
}

type reducer = func(x tensor.Tensor, s *tensor.Scope, axes ...int) tensor.Tensor

func reduction(reduce reducer) operator {
	return func(c call) value {
		x, axes := c.inputs[0], c.list("axes", 1)
		if len(axes) == 0 && c.intOr("noop_with_empty_axes", 0) != 0 || x.rank() == 0 {
			return x
		}
		if len(axes) == 0 {
			axes = countTo(x.rank())
		}
		for i := range axes {
			axes[i] = x.axis(axes[i])
		}
		result := reduced(c.s, reduce, x, axes)
		if c.intOr("keepdims", 1) != 0 {
			return result
		}
		return result.reshaped(c.s, without(x.shape(), axes))
	}
}

// reduced keeps the axes, with size 1.
func reduced(s *tensor.Scope, reduce reducer, x value, axes []int) value {
	x = x.apart(s, axes...)
	shifted := slices.Clone(axes)
	for i := range shifted {
		shifted[i] += x.shift()
	}
	return x.became(s, reduce(x.tensor, s, shifted...))
}

func countTo(end int) []int {
	numbers := make([]int, end)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func without(shape, axes []int) (rest []int) {
	for axis, size := range shape {
		if !slices.Contains(axes, axis) {
			rest = append(rest, size)
		}
	}
	return rest
}
