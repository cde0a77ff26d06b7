// 3×3 convolutions by Winograd's F(4×4, 3×3), with a quarter of the multiplications (Lavin and Gray 2016):
// a tile of 4×4 outputs is Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A, which over channels is 36 matrix products.

constexpr int panel = 16;  // channels that are kept together
constexpr int points = 36;
constexpr int64_t block = 96;  // tiles that are in the cache together

// Each transform along one axis.
struct Bt {
  static constexpr int in = 6, out = 6;
  static void apply(const Vector *d, Vector *r) {
    Vector a = d[4] - 4 * d[2], b = d[3] - 4 * d[1], c = d[4] - d[2], e = d[3] - d[1];
    r[0] = 4 * (d[0] - d[2]) + c, r[1] = a + b, r[2] = a - b, r[3] = c + 2 * e, r[4] = c - 2 * e, r[5] = d[5] - d[3] - 4 * e;
  }
};
struct G {
  static constexpr int in = 3, out = 6;
  static void apply(const Vector *w, Vector *r) {
    Vector a = (w[0] + w[2]) * (-1.f / 6), b = w[0] * (1.f / 24) + w[2] * (1.f / 6);
    r[0] = w[0] * 0.25f, r[1] = a - w[1] * (1.f / 6), r[2] = a + w[1] * (1.f / 6);
    r[3] = b + w[1] * (1.f / 12), r[4] = b - w[1] * (1.f / 12), r[5] = w[2];
  }
};
struct At {
  static constexpr int in = 6, out = 4;
  static void apply(const Vector *m, Vector *r) {
    Vector a = m[1] + m[2], b = m[1] - m[2], c = m[3] + m[4], d = m[3] - m[4];
    r[0] = m[0] + a + c, r[1] = b + 2 * d, r[2] = a + 4 * c, r[3] = b + 8 * d + m[5];
  }
};
struct A {
  static constexpr int in = 4, out = 6;
  static void apply(const Vector *y, Vector *r) {
    Vector a = y[0] + y[2], b = y[1] + y[3], c = y[0] + 4 * y[2], d = 2 * y[1] + 8 * y[3];
    r[0] = y[0], r[1] = a + b, r[2] = a - b, r[3] = c + d, r[4] = c - d, r[5] = y[3];
  }
};
struct Gt {
  static constexpr int in = 6, out = 3;
  static void apply(const Vector *u, Vector *r) {
    Vector a = (u[1] + u[2]) * (-1.f / 6), b = u[3] + u[4];
    r[0] = u[0] * 0.25f + a + b * (1.f / 24), r[1] = (u[2] - u[1]) * (1.f / 6) + (u[3] - u[4]) * (1.f / 12);
    r[2] = a + b * (1.f / 6) + u[5];
  }
};

// Applies a transform along both axes, to one panel.
template <class T, class Get, class Put>
__attribute__((always_inline)) inline void transform(Get get, Put put) {
  for (int lane = 0; lane < panel; lane += lanes) {
    Vector half[T::out][T::in], in[T::in], out[T::out];
#pragma GCC unroll 6
    for (int j = 0; j < T::in; j++) {
#pragma GCC unroll 6
      for (int i = 0; i < T::in; i++) in[i] = get(i, j, lane);
      T::apply(in, out);
#pragma GCC unroll 6
      for (int i = 0; i < T::out; i++) half[i][j] = out[i];
    }
#pragma GCC unroll 6
    for (int i = 0; i < T::out; i++) {
      T::apply(half[i], out);
#pragma GCC unroll 6
      for (int j = 0; j < T::out; j++) put(i, j, lane, out[j]);
    }
  }
}

// Planes holds one matrix for each of the 36 points.
struct Planes {
  float *data;
  int64_t stride;
  // The odd stride keeps the planes in different sets of the cache.
  static int64_t stride_for(int64_t floats) { return floats | panel; }
  float *operator[](int point) const { return data + point * stride; }
  auto reader(int64_t at) const {
    return [p = data + at, step = stride](int i, int j, int lane) { return Widest::load(p + (6 * i + j) * step + lane); };
  }
  auto writer(int64_t at) const {
    return [p = data + at, step = stride](int i, int j, int lane, Vector v) { Widest::store(p + (6 * i + j) * step + lane, v); };
  }
};

// Scratch memory is taken before the threads start, as an exception cannot leave them.
class Scratch {
 public:
  Scratch(std::array<int64_t, 3> floats, int copies) {
    for (int i = 0; i < 3; i++) starts[i + 1] = starts[i] + points * Planes::stride_for(floats[i]);
    data = new (std::align_val_t(64)) float[starts[3] * copies];
  }
  Scratch(const Scratch &) = delete;
  ~Scratch() { operator delete[](data, std::align_val_t(64)); }
  Planes planes(int which, int copy = 0) const { return {data + copy * starts[3] + starts[which], (starts[which + 1] - starts[which]) / points}; }

 private:
  int64_t starts[4] = {};
  float *data;
};

struct Tile {
  int64_t image, top, left;
  static int64_t count(const Size &s) { return s.images * ceil_div(s.height, 4) * ceil_div(s.width, 4); }
  Tile(const Size &s, int index) {
    const int across = (s.width + 3) / 4, down = (s.height + 3) / 4;
    image = index / across / down, top = index / across % down * 4, left = index % across * 4;
  }
  // The number of a pixel, or -1 outside the images.
  int64_t pixel(const Size &s, int64_t i, int64_t j) const {
    i += top, j += left;
    return image < s.images && i >= 0 && i < s.height && j >= 0 && j < s.width ? (image * s.height + i) * s.width + j : -1;
  }
};

// Transforms the pixels of a tile, and of its border for Bt, into a row of planes [channels / panel][block][panel].
template <class T>
void transform_tile(const Size &size, const float *x, int64_t channels, Tile tile, const Planes &to, int64_t row) {
  static const float zeros[panel] = {};
  constexpr int border = (T::in - 4) / 2;
  const float *from[T::in][T::in];
  int64_t inside[T::in][T::in];
  for (int i = 0; i < T::in; i++) {
    for (int j = 0; j < T::in; j++) {
      const int64_t pixel = tile.pixel(size, i - border, j - border);
      from[i][j] = pixel < 0 ? zeros : x + pixel * channels, inside[i][j] = pixel < 0 ? 0 : -1;
    }
  }
  for (int64_t c = 0; c < channels; c += panel)
    transform<T>([&](int i, int j, int lane) { return Widest::load(from[i][j] + (c & inside[i][j]) + lane); }, to.writer(c * block + row * panel));
}

// out[row] (+)= Σ a[row·RowStep + group·group_step + i·Step] · b[group][i], over groups of `panel` terms.
template <int Rows, int RowStep, int Step, bool Add>
void multiply_rows(const float *a, int64_t group_step, const float *b, int64_t groups, float *out) {
  constexpr int wide = panel / lanes;
  Vector total[Rows][wide];
#pragma GCC unroll 32
  for (int i = 0; i < Rows * wide; i++) total[i / wide][i % wide] = Add ? Widest::load(out + i * lanes) : Vector{};
  for (; groups > 0; groups--, a += group_step) {
    if constexpr (Step == 1) {
#pragma GCC unroll 8
      for (int row = 0; row < Rows; row++) __builtin_prefetch(a + (Rows + row) * RowStep, 0, 2);
    }
#pragma GCC unroll 4
    for (int i = 0; i < panel; i++, b += panel) {
#pragma GCC unroll 32
      for (int k = 0; k < Rows * wide; k++) total[k / wide][k % wide] += a[k / wide * RowStep + i * Step] * Widest::load(b + k % wide * lanes);
    }
  }
#pragma GCC unroll 32
  for (int i = 0; i < Rows * wide; i++) Widest::store(out + i * lanes, total[i / wide][i % wide]);
}

// Takes as many rows at once as the registers hold.
template <int RowStep, int Step, bool Add, int Rows = lanes == 16 ? 8 : lanes == 8 ? 6 : 3>
void multiply(int64_t rows, const float *a, int64_t group_step, const float *b, int64_t groups, float *out) {
  for (; rows >= Rows; rows -= Rows, a += Rows * RowStep, out += Rows * panel) multiply_rows<Rows, RowStep, Step, Add>(a, group_step, b, groups, out);
  if constexpr (Rows > 1) multiply<RowStep, Step, Add, Rows - 1>(rows, a, group_step, b, groups, out);
}

void finish_tile(const Conv3 &c, Tile tile, const Planes &products, int64_t row, const float *bias, const float *slope, int64_t first, float *y) {
  transform<At>(products.reader(row * panel), [&](int i, int j, int lane, Vector v) {
    if (tile.top + i >= c.size.height || tile.left + j >= c.size.width) return;
    if (bias) v = leaky(v + Widest::load(bias + first + lane), Widest::load(slope + first + lane));
    Widest::store(y + ((tile.image * c.size.height + tile.top + i) * c.size.width + tile.left + j) * c.out + first + lane, v);
  });
}

void arrange_weights(Conv3 c, const float *weights, float *panels) {
#pragma omp parallel for
  for (int64_t k = 0; k < c.out; k += panel)
    for (int tap = 0; tap < 9; tap++)
      for (int64_t first = 0; first < c.in; first += panel)
        for (int j = 0; j < panel; j++)
#pragma GCC unroll 16
          for (int i = 0; i < panel; i++) panels[(k * c.in + (first + i) * panel) * 9 + tap * panel + j] = weights[((k + j) * 9 + tap) * c.in + first + i];
}

void reverse_weights(Conv3 c, const float *weights, float *panels) {
#pragma omp parallel for
  for (int64_t k = 0; k < c.out; k++)
    for (int tap = 0; tap < 9; tap++)
      for (int64_t i = 0; i < c.in; i += panel)
        __builtin_memcpy(panels + (i * c.out + k * panel) * 9 + (8 - tap) * panel, weights + (k * 9 + tap) * c.in + i, panel * sizeof(float));
}

// The weights are transformed as they are needed: stored so, they would be four times as large.
void conv3(Conv3 c, const float *x, const float *weights, const float *bias, const float *slope, float *y) {
  const int64_t tiles = Tile::count(c.size), blocks = ceil_div(tiles, block), panels = c.out / panel;
  const Scratch scratch({block * c.in, c.in * panel, block * panel}, omp_get_max_threads());
#pragma omp parallel
  {
    const int thread = omp_get_thread_num();
    const Planes inputs = scratch.planes(0, thread), filters = scratch.planes(1, thread), products = scratch.planes(2, thread);
    int64_t ready = -1;
#pragma omp for schedule(static)
    for (int64_t job = 0; job < blocks * panels; job++) {
      const int64_t which = job / panels, first = which * tiles / blocks, count = (which + 1) * tiles / blocks - first, k = job % panels * panel;
      if (std::exchange(ready, which) != which)
        for (int64_t t = 0; t < count; t++) transform_tile<Bt>(c.size, x, c.in, Tile(c.size, first + t), inputs, t);
      const float *w = weights + k * c.in * 9;
      for (int64_t i = 0; i < c.in; i++, w += 9 * panel)
        transform<G>([&](int row, int column, int lane) { return Widest::load(w + (3 * row + column) * panel + lane); }, filters.writer(i * panel));
      for (int p = 0; p < points; p++) multiply<panel, 1, false>(count, inputs[p], block * panel, filters[p], c.in / panel, products[p]);
      for (int64_t t = 0; t < count; t++) finish_tile(c, Tile(c.size, first + t), products, t, bias, slope, k, y);
    }
  }
}

// The gradient of the weights is Gᵀ[Σ (Bᵀ x B) ⊙ (A dy Aᵀ)]G, summed over the tiles.
void conv3_weights(Conv3 c, const float *x, const float *dy, float *dweights) {
  const int64_t tiles = Tile::count(c.size), panels = c.in / panel;
  const Scratch scratch({block * c.in, block * c.out, c.in * c.out}, 1);
  const Planes inputs = scratch.planes(0), gradients = scratch.planes(1), sums = scratch.planes(2);
#pragma omp parallel
  {
    for (int64_t first = 0; first < tiles; first += block) {
      const int64_t groups = ceil_div(std::min(block, tiles - first), panel);  // tiles past the last are zero
#pragma omp for
      for (int64_t t = 0; t < groups * panel; t++) {
        transform_tile<Bt>(c.size, x, c.in, Tile(c.size, first + t), inputs, t);
        transform_tile<A>(c.size, dy, c.out, Tile(c.size, first + t), gradients, t);
      }
#pragma omp for
      for (int64_t job = 0; job < points * panels; job++) {
        const int64_t p = job / panels, i = job % panels * panel;
        const auto product = first ? multiply<1, panel, true> : multiply<1, panel, false>;
        for (int64_t k = 0; k < c.out; k += panel)
          product(panel, gradients[p] + k * block, panel * panel, inputs[p] + i * block, groups, sums[p] + i * c.out + k * panel);
      }
    }
#pragma omp for
    for (int64_t at = 0; at < c.in * c.out; at += panel) {
      float *to = dweights + at / panel % c.out * 9 * c.in + at / panel / c.out * panel;
      transform<Gt>(sums.reader(at), [&](int i, int j, int lane, Vector v) { Widest::store(to + (3 * i + j) * c.in + lane, v); });
    }
  }
}
