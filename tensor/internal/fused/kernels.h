// The hot loops for CPUs, on plain memory in channels-last order. They are compiled once for each instruction set.
// Their results do not depend on the number of threads.
#pragma once
#include <cstdint>

namespace gf {
// Pixels are rows of float32 or bf16 channels, a multiple of four. They may be a slice of wider rows.
struct Pixels {
  void *data;
  int64_t count, channels, stride;
  bool bf16;
};

// Affine maps each channel by z = (x − centre)·scale + shift, and then multiplies a negative z by slope.
struct Affine {
  const float *centre, *scale, *shift, *slope;
};

struct Size {
  int64_t images, height, width;
};

struct Pooling {
  Size in, out;
  int64_t window, stride, pad;
};

// Conv3 is a padded 3×3 convolution of stride 1 in float32, with channels in multiples of 16.
struct Conv3 {
  Size size;
  int64_t in, out;
};

// Warp reads RGB images through one 3×3 matrix for each of cells×cells cells.
struct Warp {
  Size size;
  int64_t cells;
  float origin, least_divisor;
  const float *images, *matrices;
};

// Level says what a byte stands for: (byte − zero)·step.
struct Level {
  float step, zero;
};

struct Kernels {
  // Σ d and Σ d², for d = x − centre.
  void (*moments)(Pixels x, const float *centre, double *sums);
  void (*affine)(Pixels x, Affine a, Pixels y);
  // Σ dz, Σ dz·d and Σ dy·min(z, 0).
  void (*affine_sums)(Pixels x, Affine a, Pixels dy, double *sums);
  // dx = dz·scale + d·per_deviation + constant.
  void (*affine_backward)(Pixels x, Affine a, Pixels dy, const float *per_deviation, const float *constant, Pixels dx);

  // Winners, whose data may be null, gets each maximum's place in its window.
  void (*pool)(Pooling p, Pixels x, Pixels y, Pixels winners);
  void (*pool_backward)(Pooling p, Pixels dy, Pixels winners, Pixels dx);

  // Weights are [out, 3, 3, in], and panels [out / 16, in, 3, 3, 16]. Reversed ones give the gradient of the input.
  void (*arrange_weights)(Conv3 c, const float *weights, float *panels);
  void (*reverse_weights)(Conv3 c, const float *weights, float *panels);
  // Bias and slope are both given or both null.
  void (*conv3)(Conv3 c, const float *x, const float *panels, const float *bias, const float *slope, float *y);
  void (*conv3_weights)(Conv3 c, const float *x, const float *dy, float *dweights);

  void (*warp)(Warp w, float *y);
  void (*warp_backward)(Warp w, const float *dy, float *dmatrices);

  // Each image gets levels of its own, and a border of its zero.
  void (*quantise)(Size size, int64_t channels, int64_t pad, const float *x, uint8_t *bytes, Level *levels);
  // y becomes (y − zero·weight_sums)·step + bias, with a negative result multiplied by slope.
  void (*dequantise)(Size size, int64_t channels, const Level *levels, const float *weight_sums, const float *bias,
                     const float *slope, float *y);
};

extern const Kernels portable, avx2, avx512;
}  // namespace gf
