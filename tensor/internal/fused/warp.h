// GridFace's warp without its intermediate grids: bilinear sampling, with the border repeated.

using Colour = Lanes<4>;  // RGB and one spare

// Strip is one row of cells, with everything laid out by column so that a line of pixels is computed in vectors.
struct Strip {
  using Ints = VectorOf<int, lanes>::type;
  static constexpr int widest = 1024, vectors = widest / lanes + 1;  // the spare one spreads the arrays over the cache
  const Warp w;
  const int width, height, used;
  const float *image;
  Vector matrix[9][vectors], across[vectors];
  float down;  // this and the rest are of the current line
  Vector x[vectors], y[vectors], divisor[vectors];
  Vector right[vectors], lower[vectors];  // the shares of the farther neighbours
  Ints corner[vectors];

  static float &at(Vector *line, int column) { return reinterpret_cast<float *>(line)[column]; }

  Strip(const Warp &warp, int64_t index)
      : w(warp), width(w.size.width), height(w.size.height), used(ceil_div(width, lanes)), image(w.images + index / w.cells * height * width * 3) {
    for (int i = 0, cell_width = width / w.cells; i < 9; i++) {
      matrix[i][used - 1] = Vector{};
      for (int cell = 0; cell < w.cells; cell++) std::fill_n(&at(matrix[i], cell * cell_width), cell_width, w.matrices[(index * w.cells + cell) * 9 + i]);
    }
    for (int j = 0; j < used * lanes; j++) at(across, j) = (j + 0.5f) / width - w.origin;
  }

  Vector to_pixels(Vector share, int size) const { return (share + w.origin) * float(size) - 0.5f; }

  // Gives the nearer neighbour, which is always inside the image, and the farther one's share, which keeps a NaN.
  static Ints split(Vector pixel, int size, Vector &share) {
    const float last = size - 1;
    pixel = pixel < 0 ? 0 : pixel, pixel = pixel > last ? last : pixel;
    const Ints nearer = __builtin_convertvector(pixel < last - 1 ? pixel : last - 1, Ints);
    share = pixel - __builtin_convertvector(nearer, Vector);
    return nearer;
  }

  void project(int line) {
    down = (line + 0.5f) / height - w.origin;
    for (int j = 0; j < used; j++) {
      auto row = [&](int i) { return matrix[3 * i][j] * across[j] + (matrix[3 * i + 1][j] * down + matrix[3 * i + 2][j]); };
      divisor[j] = row(2) < w.least_divisor ? w.least_divisor : row(2), x[j] = row(0) / divisor[j], y[j] = row(1) / divisor[j];
      corner[j] = (split(to_pixels(y[j], height), height, lower[j]) * width + split(to_pixels(x[j], width), width, right[j])) * 3;
    }
  }

  struct Neighbours {
    Colour::Floats top_left, top_right, bottom_left, bottom_right;
  };

  Neighbours neighbours(int j) const {
    auto ending_at = [](const float *end) {  // never reads past the pixel, which may be the last
      return __builtin_shuffle(Colour::load(end - 4), Colour::Words{1, 2, 3, 3});
    };
    const float *top = image + reinterpret_cast<const int *>(corner)[j], *bottom = top + 3 * width;
    return {Colour::load(top), ending_at(top + 6), Colour::load(bottom), ending_at(bottom + 6)};
  }
};

void warp(Warp w, float *out) {
  const int64_t lines = w.size.height / w.cells;
#pragma omp parallel for if (w.size.images > 1)
  for (int64_t index = 0; index < w.size.images * w.cells; index++) {
    Strip s(w, index);
    float pixels[3 * Strip::widest + 1];
    for (int64_t line = index * lines; line < (index + 1) * lines; line++) {
      s.project(line % s.height);
      for (int j = 0; j < s.width; j++) {
        auto [a, b, c, d] = s.neighbours(j);
        auto top = a + (b - a) * s.at(s.right, j), bottom = c + (d - c) * s.at(s.right, j);
        Colour::store(pixels + 3 * j, top + (bottom - top) * s.at(s.lower, j));
      }
      std::copy_n(pixels, 3 * s.width, out + line * s.width * 3);
    }
  }
}

void warp_backward(Warp w, const float *dout, float *dmatrices) {
  const int64_t lines = w.size.height / w.cells, cell_width = w.size.width / w.cells;
#pragma omp parallel for
  for (int64_t index = 0; index < w.size.images * w.cells; index++) {
    Strip s(w, index);
    Vector sums[9][Strip::vectors], dx[Strip::vectors], dy[Strip::vectors];
    for (auto &sum : sums) std::fill_n(sum, s.used, Vector{});
    dx[s.used - 1] = dy[s.used - 1] = Vector{};
    for (int64_t line = index * lines; line < (index + 1) * lines; line++) {
      s.project(line % s.height);
      for (int j = 0; j < s.width; j++) {
        auto [a, b, c, d] = s.neighbours(j);
        auto twist = d - c - b + a, by_x = b - a + twist * s.at(s.lower, j), by_y = c - a + twist * s.at(s.right, j);
        const float *g = dout + (line * s.width + j) * 3;
        s.at(dx, j) = by_x[0] * g[0] + by_x[1] * g[1] + by_x[2] * g[2], s.at(dy, j) = by_y[0] * g[0] + by_y[1] * g[1] + by_y[2] * g[2];
      }
      for (int j = 0; j < s.used; j++) {
        auto numerator = [&](Vector gradient, Vector share, int size) {
          const Vector pixel = s.to_pixels(share, size), value = pixel > 0 ? gradient * float(size) / s.divisor[j] : 0;
          return pixel < float(size - 1) ? value : 0;
        };
        const Vector first = numerator(dx[j], s.x[j], s.width), second = numerator(dy[j], s.y[j], s.height);
        const Vector third = s.divisor[j] > w.least_divisor ? -(first * s.x[j] + second * s.y[j]) : 0;
        auto add = [&](int i, Vector g) { sums[i][j] += g * s.across[j], sums[i + 1][j] += g * s.down, sums[i + 2][j] += g; };
        add(0, first), add(3, second), add(6, third);
      }
    }
    for (int64_t cell = 0; cell < w.cells; cell++)
      for (int i = 0; i < 9; i++)
        dmatrices[(index * w.cells + cell) * 9 + i] = std::accumulate(&s.at(sums[i], cell * cell_width), &s.at(sums[i], (cell + 1) * cell_width), 0.f);
  }
}
