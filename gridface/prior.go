package gridface

import (
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Prior is the denoising autoencoder of Table 1, which stands for the distribution of canonical faces (section 3.3).
type Prior struct {
	net   nn.Sequential
	sigma float64
}

// NewPrior builds the autoencoder for faces whose sides are multiples of 16. Sigma is its noise, for pixels in 0–1.
func NewPrior(b nn.Builder, input config.Input, sigma float64) *Prior {
	leaky := nn.NewLeakyReLU(b, 0.1)
	rows, columns := input.Height/16, input.Width/16
	var net nn.Sequential
	next := func() nn.Builder { return b.At("net", len(net)) }

	in := 3
	for _, out := range []int{8, 12, 16, 24} {
		net = append(net, nn.NewConv(next(), nn.ConvShape{In: in, Out: out, Kernel: 3, Stride: 2}), leaky)
		in = out
	}
	channels := in
	net = append(net, nn.Flatten)
	net = append(net, nn.NewLinear(next(), channels*rows*columns, channels*rows*columns, true), leaky,
		nn.Func(func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor {
			return x.Reshape(s, -1, channels, rows, columns).ChannelsLast(s)
		}))
	for _, out := range []int{24, 16, 12, 8} {
		net = append(net, nn.NewDeconv(next(), nn.ConvShape{In: in, Out: out, Kernel: 3, Stride: 2}), leaky)
		in = out
	}
	return &Prior{append(net, nn.NewConv(next(), nn.ConvShape{In: in, Out: 3, Kernel: 3})), sigma}
}

// Denoise is h, on images in 0–1.
func (p *Prior) Denoise(s *tensor.Scope, images tensor.Tensor) tensor.Tensor {
	return s.Nested(func(s *tensor.Scope) tensor.Tensor {
		return p.net.Forward(s, images.Plus(s, -0.5)).To(s, tensor.Float32).Plus(s, 0.5)
	})
}

// DenoisingLoss trains the autoencoder on canonical faces in 0–255: the mean of (h(y + σε) − y)².
func (p *Prior) DenoisingLoss(s *tensor.Scope, faces tensor.Tensor) tensor.Tensor {
	return s.Nested(func(s *tensor.Scope) tensor.Tensor {
		clean := faces.Over(s, 255)
		noisy := clean.Add(s, s.Normal(clean.Shape()...).Times(s, p.sigma))
		return p.Denoise(s, noisy).Sub(s, clean).Square(s).Mean(s)
	})
}

// Loss has the gradient of Eq. 7, (Y − h(Y))/σ², for rectified faces in 0–255. It is a mean over pixels.
func (p *Prior) Loss(s *tensor.Scope, faces tensor.Tensor) tensor.Tensor {
	return s.Nested(func(s *tensor.Scope) tensor.Tensor {
		y := faces.Over(s, 255)
		denoised := s.With(tensor.Mode{Mixed: s.Mode().Mixed, Half: s.Mode().Half}, func(s *tensor.Scope) tensor.Tensor {
			return p.Denoise(s, y)
		})
		return y.Sub(s, denoised).Square(s).Mean(s).Over(s, 2*p.sigma*p.sigma)
	})
}
