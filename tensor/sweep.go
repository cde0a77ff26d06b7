package tensor

import "github.com/sugarme/gotch/libtch"

// Sweep is the geometry of any convolution or pooling, by rows and then by columns. Square ones have quicker operators.
type Sweep struct {
	Size, Stride, Pad, Dilation [2]int
	Ceil                        bool // keep a last, partial window
}

// Square gives the sweep as a Window, if it is one.
func (w Sweep) Square() (Window, bool) {
	isSquare := w.Size[0] == w.Size[1] && w.Stride[0] == w.Stride[1] && w.Pad[0] == w.Pad[1] && w.Dilation == [2]int{1, 1}
	return Window{Size: w.Size[0], Stride: w.Stride[0], Pad: w.Pad[0], Ceil: w.Ceil}, isSquare
}

// ConvOver convolves [N, C, H, W]. The bias may be absent.
func (t Tensor) ConvOver(s *Scope, weight, bias Tensor, w Sweep, groups int) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgConv2d(out, t.c(), weight.c(), bias.optional(), list(w.Stride[:]...), 2, list(w.Pad[:]...), 2, list(w.Dilation[:]...), 2, int64(groups))
	})
}

// MaxOver pools [N, C, H, W] by the largest value.
func (t Tensor) MaxOver(s *Scope, w Sweep) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgMaxPool2d(out, t.c(), list(w.Size[:]...), 2, list(w.Stride[:]...), 2, list(w.Pad[:]...), 2, list(w.Dilation[:]...), 2, flag(w.Ceil))
	})
}

// MeanOver pools [N, C, H, W] by the mean. It has no dilation.
func (t Tensor) MeanOver(s *Scope, w Sweep, countsPadding bool) Tensor {
	return s.op(func(out *libtch.Ctensor) {
		libtch.AtgAvgPool2d(out, t.c(), list(w.Size[:]...), 2, list(w.Stride[:]...), 2, list(w.Pad[:]...), 2, flag(w.Ceil), flag(countsPadding), 0, 1)
	})
}
