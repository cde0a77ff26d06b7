// Kernels on channels-last images. NVRTC compiles this text for the GPU at hand, and the simulated GPU runs it as C++.
//
// A thread takes eight channels, and a block is a tile of such lanes (x) by pixels (y).
#ifndef GRIDFACE_GPU_KERNELS_H
#define GRIDFACE_GPU_KERNELS_H

#ifdef __CUDACC_RTC__
#define DEVICE __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define INVERSE_ROOT(x) rsqrtf(x)
#else
#define DEVICE inline
#define UNROLLED
#define INVERSE_ROOT(x) (1 / __builtin_sqrtf(x))
#endif

namespace gf::gpu {
constexpr int lane_width = 8, block_threads = 256;

// Pixels are rows of float32 or bf16 channels, `stride` values apart.
struct Pixels {
  void *data;
  long stride;
};

// Normalisation describes batch norm and an activation. Absent statistics, weights or biases do nothing.
struct Normalisation {
  Pixels x, y;  // in the backward pass, y is its gradient
  Pixels dx;
  long pixels;
  int channels;
  const float *mean, *variance, *weight, *bias;
  const float *slopes;  // for negative values; without them, `slope`
  float slope, epsilon, momentum;
  int training;
  float *partial_sums;  // [parts, sums, channels]: what each row of blocks has added up
  int parts;
  float *totals;  // forward: the batch's mean and variance. Backward: the gradients of bias, weight and slopes
  float *running_mean, *running_variance;
};

struct Pooling {
  Pixels x, y;  // in the backward pass, their gradients
  unsigned char *winners;  // for each value of y, its place in the window; may be null
  long pixels;             // of the tensor that is written
  int channels, height, width, out_height, out_width, window, stride, pad;
};

struct Thread {
  int x, y, width, height;            // in its block
  int block_x, block_y, grid_height;  // of its block

  DEVICE int channel() const { return (block_x * width + x) * lane_width; }
  DEVICE long first_pixel() const { return long(block_y) * height + y; }
  DEVICE long pixel_step() const { return long(grid_height) * height; }
};

// Adds values over the threads of a block that have the same x. It is true in the one of them that gets the sums.
template <int count> DEVICE bool sum_over_block(const Thread &t, float (&values)[count]) {
#ifdef __CUDACC_RTC__
  __shared__ float shared[count][block_threads];
  const int own = t.y * t.width + t.x;
  for (int left = t.height; left > 1; left = (left + 1) / 2) {
    const int kept = (left + 1) / 2;
    if (t.y >= kept && t.y < left) {
      UNROLLED for (int i = 0; i < count; i++) shared[i][own] = values[i];
    }
    __syncthreads();
    if (t.y + kept < left) {
      UNROLLED for (int i = 0; i < count; i++) values[i] += shared[i][own + kept * t.width];
    }
  }
  return t.y == 0;
#else
  static thread_local float sums[block_threads][count];  // threads run one after another
  for (int i = 0; i < count; i++) sums[t.x][i] = values[i] += t.y ? sums[t.x][i] : 0;
  return t.y == t.height - 1;
#endif
}

union Bits {
  float value;
  unsigned bits;
};

struct alignas(16) Lane {
  float at[lane_width];
};

struct alignas(8) ByteLane {
  unsigned char at[lane_width];
};

DEVICE float from_bits(unsigned bits) {
  Bits both;
  both.bits = bits;
  return both.value;
}

// Rounds to the nearest even, and keeps NaN.
DEVICE unsigned to_bf16(float value) {
  const unsigned bits = Bits{value}.bits;
  return value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fc0;
}

// Stored is a lane as it lies in memory.
template <bool bf16> struct Stored {
  Lane lane;

  DEVICE static Stored of(const Lane &lane) { return {lane}; }
  DEVICE Lane floats() const { return lane; }
};

template <> struct alignas(16) Stored<true> {
  unsigned pairs[lane_width / 2];

  DEVICE static Stored of(const Lane &lane) {
    Stored stored;
    UNROLLED for (int i = 0; i < lane_width / 2; i++) stored.pairs[i] = to_bf16(lane.at[2 * i]) | to_bf16(lane.at[2 * i + 1]) << 16;
    return stored;
  }

  DEVICE Lane floats() const {
    Lane lane;
    UNROLLED for (int i = 0; i < lane_width; i++) lane.at[i] = from_bits(i % 2 ? pairs[i / 2] & 0xffff0000 : pairs[i / 2] << 16);
    return lane;
  }
};

template <bool bf16> DEVICE Stored<bf16> &lane_at(const Pixels &p, long pixel, int channel) {
  return static_cast<Stored<bf16> *>(p.data)[(unsigned long)(pixel * p.stride + channel) / lane_width];
}

template <bool bf16> DEVICE Lane load(const Pixels &p, long pixel, int channel) {
  const Stored<bf16> stored = lane_at<bf16>(p, pixel, channel);
  return stored.floats();
}

template <bool bf16> DEVICE void store(const Pixels &p, long pixel, int channel, const Lane &lane) {
  lane_at<bf16>(p, pixel, channel) = Stored<bf16>::of(lane);
}

// Calls visit(pixel, x, y) for a thread's pixels; y only if it is read. Memory is kept busy by asking for several at once.
template <bool bf16, bool reads_y, class Visit> DEVICE void each_pixel(const Normalisation &n, const Thread &t, Visit visit) {
  constexpr int at_once = bf16 ? 4 : 2;
  for (long first = t.first_pixel(); first < n.pixels; first += at_once * t.pixel_step()) {
    Stored<bf16> x[at_once] = {}, y[at_once] = {};
    UNROLLED for (int i = 0; i < at_once; i++) {
      const long pixel = first + i * t.pixel_step();
      if (pixel < n.pixels) x[i] = lane_at<bf16>(n.x, pixel, t.channel());
      if (pixel < n.pixels && reads_y) y[i] = lane_at<bf16>(n.y, pixel, t.channel());
    }
    UNROLLED for (int i = 0; i < at_once; i++) {
      const long pixel = first + i * t.pixel_step();
      if (pixel < n.pixels) visit(pixel, x[i].floats(), y[i].floats());
    }
  }
}

DEVICE Lane by_channel(const float *values, int channel, float absent) {
  if (values) return *reinterpret_cast<const Lane *>(values + channel);
  Lane lane;
  UNROLLED for (int i = 0; i < lane_width; i++) lane.at[i] = absent;
  return lane;
}

// Affine is (x − mean)·scale + bias, and then the activation.
struct Affine {
  Lane mean, inverse_deviation, scale, bias, slope;

  DEVICE Affine(const Normalisation &n, int channel) {
    const Lane variance = by_channel(n.variance, channel, 0), weight = by_channel(n.weight, channel, 1);
    mean = by_channel(n.mean, channel, 0);
    bias = by_channel(n.bias, channel, 0);
    slope = by_channel(n.slopes, channel, n.slope);
    UNROLLED for (int i = 0; i < lane_width; i++) {
      inverse_deviation.at[i] = n.variance ? INVERSE_ROOT(variance.at[i] + n.epsilon) : 1;
      scale.at[i] = weight.at[i] * inverse_deviation.at[i];
    }
  }

  DEVICE float before_activation(int i, float x) const { return (x - mean.at[i]) * scale.at[i] + bias.at[i]; }
  DEVICE float gain(int i, float z) const { return z > 0 ? 1 : slope.at[i]; }
};

template <int count> DEVICE void store_partial_sums(const Normalisation &n, const Thread &t, float (&sums)[count]) {
  if (!sum_over_block(t, sums) || t.channel() >= n.channels) return;
  float *part = n.partial_sums + long(t.block_y) * (count / lane_width) * n.channels + t.channel();
  UNROLLED for (int i = 0; i < count; i++) part[i / lane_width * n.channels + i % lane_width] = sums[i];
}

// Each block has one lane. It is true in the thread that gets the totals.
template <int count> DEVICE bool add_partial_sums(const Normalisation &n, const Thread &t, float (&sums)[count]) {
  for (int part = t.y; part < n.parts; part += t.height) {
    UNROLLED for (int k = 0; k < count / lane_width; k++) {
      const Lane lane = by_channel(n.partial_sums + long(part * (count / lane_width) + k) * n.channels, t.channel(), 0);
      UNROLLED for (int i = 0; i < lane_width; i++) sums[k * lane_width + i] += lane.at[i];
    }
  }
  return sum_over_block(t, sums);
}

// Deviations from a typical pixel do not cancel, as squares of raw values would.
template <bool bf16> DEVICE Lane typical_pixel(const Normalisation &n, int channel) { return load<bf16>(n.x, n.pixels * 5 / 11, channel); }

template <bool bf16> DEVICE void sum_moments(const Normalisation &n, const Thread &t) {
  float sums[2 * lane_width] = {};
  if (t.channel() < n.channels) {
    const Lane typical = typical_pixel<bf16>(n, t.channel());
    each_pixel<bf16, false>(n, t, [&](long, const Lane &x, const Lane &) {
      UNROLLED for (int i = 0; i < lane_width; i++) {
        const float deviation = x.at[i] - typical.at[i];
        sums[i] += deviation;
        sums[lane_width + i] += deviation * deviation;
      }
    });
  }
  store_partial_sums(n, t, sums);
}

template <bool bf16> DEVICE void finish_moments(const Normalisation &n, const Thread &t) {
  const Lane typical = typical_pixel<bf16>(n, t.channel());
  const Lane running_mean = by_channel(n.running_mean, t.channel(), 0), running_variance = by_channel(n.running_variance, t.channel(), 0);
  const float share = 1.f / n.pixels, unbiased = n.pixels / (n.pixels - 1.f);
  float sums[2 * lane_width] = {};
  if (!add_partial_sums(n, t, sums)) return;
  UNROLLED for (int i = 0; i < lane_width; i++) {
    const int c = t.channel() + i;
    const float offset = sums[i] * share, mean = typical.at[i] + offset;
    const float rounded = sums[lane_width + i] * share - offset * offset, variance = rounded < 0 ? 0 : rounded;
    n.totals[c] = mean;
    n.totals[n.channels + c] = variance;
    n.running_mean[c] = running_mean.at[i] + n.momentum * (mean - running_mean.at[i]);
    n.running_variance[c] = running_variance.at[i] + n.momentum * (variance * unbiased - running_variance.at[i]);
  }
}

template <bool bf16> DEVICE void normalise(const Normalisation &n, const Thread &t) {
  if (t.channel() >= n.channels) return;
  const Affine affine(n, t.channel());
  each_pixel<bf16, false>(n, t, [&](long pixel, Lane lane, const Lane &) {
    UNROLLED for (int i = 0; i < lane_width; i++) {
      const float z = affine.before_activation(i, lane.at[i]);
      lane.at[i] = z * affine.gain(i, z);
    }
    store<bf16>(n.y, pixel, t.channel(), lane);
  });
}

template <bool bf16> DEVICE void sum_gradients(const Normalisation &n, const Thread &t) {
  float sums[3 * lane_width] = {};
  if (t.channel() < n.channels) {
    const Affine affine(n, t.channel());
    each_pixel<bf16, true>(n, t, [&](long, const Lane &x, const Lane &dy) {
      UNROLLED for (int i = 0; i < lane_width; i++) {
        const float z = affine.before_activation(i, x.at[i]), dz = dy.at[i] * affine.gain(i, z);
        sums[i] += dz;
        sums[lane_width + i] += dz * (x.at[i] - affine.mean.at[i]);
        sums[2 * lane_width + i] += z > 0 ? 0 : dy.at[i] * z;
      }
    });
  }
  store_partial_sums(n, t, sums);
}

template <bool> DEVICE void finish_gradients(const Normalisation &n, const Thread &t) {
  const Affine affine(n, t.channel());
  float sums[3 * lane_width] = {};
  if (!add_partial_sums(n, t, sums)) return;
  UNROLLED for (int i = 0; i < lane_width; i++) {
    const int c = t.channel() + i;
    n.totals[c] = sums[i];
    n.totals[n.channels + c] = sums[lane_width + i] * affine.inverse_deviation.at[i];
    n.totals[2 * n.channels + c] = sums[2 * lane_width + i];
  }
}

template <bool bf16> DEVICE void normalise_backward(const Normalisation &n, const Thread &t) {
  if (t.channel() >= n.channels) return;
  const Affine affine(n, t.channel());
  // In training, each value also moves the batch's mean and variance.
  Lane through_mean = by_channel(n.totals, t.channel(), 0), through_variance = by_channel(n.totals + n.channels, t.channel(), 0);
  const float share = n.training ? 1.f / n.pixels : 0;
  UNROLLED for (int i = 0; i < lane_width; i++) {
    through_mean.at[i] *= share;
    through_variance.at[i] *= share * affine.inverse_deviation.at[i];
  }
  each_pixel<bf16, true>(n, t, [&](long pixel, const Lane &x, const Lane &dy) {
    Lane dx;
    UNROLLED for (int i = 0; i < lane_width; i++) {
      const float dz = dy.at[i] * affine.gain(i, affine.before_activation(i, x.at[i]));
      dx.at[i] = affine.scale.at[i] * (dz - through_mean.at[i] - (x.at[i] - affine.mean.at[i]) * through_variance.at[i]);
    }
    store<bf16>(n.dx, pixel, t.channel(), dx);
  });
}

// The first of equal values wins, and NaN beats all, as in LibTorch.
template <bool bf16> DEVICE void max_pool(const Pooling &p, const Thread &t) {
  if (t.channel() >= p.channels) return;
  for (unsigned pixel = t.first_pixel(); pixel < p.pixels; pixel += t.pixel_step()) {
    const unsigned line = pixel / p.out_width, image = line / p.out_height;
    const int top = (line - image * p.out_height) * p.stride - p.pad, left = (pixel - line * p.out_width) * p.stride - p.pad;
    Lane best = {};
    ByteLane winners = {};
    bool first = true;
    UNROLLED for (int place = 0; place < 9; place++) {
      const int row = top + place / 3, column = left + place % 3;
      if (place / 3 >= p.window || place % 3 >= p.window || row < 0 || row >= p.height || column < 0 || column >= p.width) continue;
      const Lane x = load<bf16>(p.x, (long(image) * p.height + row) * p.width + column, t.channel());
      UNROLLED for (int i = 0; i < lane_width; i++) {
        if (first || x.at[i] > best.at[i] || x.at[i] != x.at[i]) {
          best.at[i] = x.at[i];
          winners.at[i] = place;
        }
      }
      first = false;
    }
    store<bf16>(p.y, pixel, t.channel(), best);
    if (p.winners) *reinterpret_cast<ByteLane *>(p.winners + long(pixel) * p.channels + t.channel()) = winners;
  }
}

// Each input pixel collects from the windows that hold it, so nothing is written twice.
template <bool bf16> DEVICE void max_pool_backward(const Pooling &p, const Thread &t) {
  if (t.channel() >= p.channels) return;
  for (unsigned pixel = t.first_pixel(); pixel < p.pixels; pixel += t.pixel_step()) {
    const unsigned line = pixel / p.width, image = line / p.height;
    const int row = line - image * p.height + p.pad, column = pixel - line * p.width + p.pad;
    const int last_row = row / p.stride, last_column = column / p.stride;
    Lane dx = {};
    UNROLLED for (int back = 0; back < 9; back++) {
      const int out_row = last_row - back / 3, out_column = last_column - back % 3;
      const int down = row - out_row * p.stride, across = column - out_column * p.stride;
      if (down >= p.window || across >= p.window || out_row < 0 || out_row >= p.out_height || out_column < 0 || out_column >= p.out_width) continue;
      const long out = (long(image) * p.out_height + out_row) * p.out_width + out_column;
      const ByteLane winners = *reinterpret_cast<const ByteLane *>(p.winners + out * p.channels + t.channel());
      const Lane dy = load<bf16>(p.y, out, t.channel());
      UNROLLED for (int i = 0; i < lane_width; i++) dx.at[i] += winners.at[i] == 3 * down + across ? dy.at[i] : 0;
    }
    store<bf16>(p.x, pixel, t.channel(), dx);
  }
}

#define GF_GPU_KERNELS(KERNEL)              \
  KERNEL(sum_moments, Normalisation)        \
  KERNEL(finish_moments, Normalisation)     \
  KERNEL(normalise, Normalisation)          \
  KERNEL(sum_gradients, Normalisation)      \
  KERNEL(finish_gradients, Normalisation)   \
  KERNEL(normalise_backward, Normalisation) \
  KERNEL(max_pool, Pooling)                 \
  KERNEL(max_pool_backward, Pooling)

#ifdef __CUDACC_RTC__
DEVICE Thread this_thread() {
  return {int(threadIdx.x), int(threadIdx.y), int(blockDim.x), int(blockDim.y), int(blockIdx.x), int(blockIdx.y), int(gridDim.y)};
}

#define ENTRY(name, Arguments)                                                                                                       \
  extern "C" __global__ void __launch_bounds__(block_threads, 2) name##_float32(const Arguments a) { name<false>(a, this_thread()); } \
  extern "C" __global__ void __launch_bounds__(block_threads, 2) name##_bf16(const Arguments a) { name<true>(a, this_thread()); }
GF_GPU_KERNELS(ENTRY)
#endif
}  // namespace gf::gpu
#endif
