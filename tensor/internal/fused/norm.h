// Batch normalisation and its activation: two passes over memory in each direction.

// A channel's constants stay in registers for this many rows.
constexpr int64_t row_group = 8;

// Adds up Sums values for each channel. terms(channel) gives the function that adds one row's.
template <int Sums, class L, class Terms>
void sum_rows(const Pixels &x, double *sums, Terms terms) {
  const int64_t rows = std::max<int64_t>(32, ceil_div(x.count, 128)), parts = ceil_div(x.count, rows), width = Sums * x.channels;
  std::vector<float> partial(parts * width);
#pragma omp parallel for if (x.count * x.channels > worth_threads)
  for (int64_t part = 0; part < parts; part++) {
    const int64_t end = std::min(x.count, (part + 1) * rows);
    for (int64_t first = part * rows; first < end; first += row_group) {
      for (int64_t c = 0; c < x.channels; c += L::count) {
        typename L::Floats total[Sums] = {};
        auto add = terms(c);
        for (int64_t row = first; row < std::min(end, first + row_group); row++) add(row, total);
        for (int i = 0; i < Sums; i++) {
          float *to = &partial[part * width + i * x.channels + c];
          L::store(to, L::load(to) + total[i]);
        }
      }
    }
  }
  std::fill_n(sums, width, 0);
  for (int64_t part = 0; part < parts; part++)
    for (int64_t i = 0; i < width; i++) sums[i] += partial[part * width + i];
}

template <class L, class Values>
void map_rows(const Pixels &out, Values values) {
#pragma omp parallel for firstprivate(values) if (out.count * out.channels > worth_threads)
  for (int64_t first = 0; first < out.count; first += row_group) {
    const Pixels to = out;  // a copy, which no store can change
    for (int64_t c = 0; c < to.channels; c += L::count) {
      auto value = values(c);
      for (int64_t row = first; row < std::min(to.count, first + row_group); row++) L::put(to, row, c, value(row));
    }
  }
}

template <class L>
struct Channels {
  using Floats = typename L::Floats;
  Floats centre, scale, shift, slope;
  Channels(const Affine &a, int64_t c)
      : centre(L::load(a.centre + c)), scale(L::load(a.scale + c)), shift(L::load(a.shift + c)), slope(L::load(a.slope + c)) {}
  Floats z(Floats x) const { return (x - centre) * scale + shift; }
  Floats dz(Floats x, Floats dy) const { return z(x) > 0 ? dy : dy * slope; }
};

void moments(Pixels x, const float *centre, double *sums) {
  by_type(x, [&]<class L>(L) {
    sum_rows<2, L>(x, sums, [=](int64_t c) {
      return [=, middle = L::load(centre + c)](int64_t row, typename L::Floats *total) {
        auto d = L::get(x, row, c) - middle;
        total[0] += d, total[1] += d * d;
      };
    });
  });
}

void affine(Pixels x, Affine a, Pixels y) {
  by_type(x, [&]<class L>(L) {
    map_rows<L>(y, [=](int64_t c) {
      return [=, k = Channels<L>(a, c)](int64_t row) { return leaky(k.z(L::get(x, row, c)), k.slope); };
    });
  });
}

void affine_sums(Pixels x, Affine a, Pixels dy, double *sums) {
  by_type(x, [&]<class L>(L) {
    sum_rows<3, L>(x, sums, [=](int64_t c) {
      return [=, k = Channels<L>(a, c)](int64_t row, typename L::Floats *total) {
        auto value = L::get(x, row, c), gradient = L::get(dy, row, c), z = k.z(value), dz = k.dz(value, gradient);
        total[0] += dz, total[1] += dz * (value - k.centre), total[2] += gradient * (z > 0 ? 0 : z);
      };
    });
  });
}

void affine_backward(Pixels x, Affine a, Pixels dy, const float *per_deviation, const float *constant, Pixels dx) {
  by_type(x, [&]<class L>(L) {
    map_rows<L>(dx, [=](int64_t c) {
      return [=, k = Channels<L>(a, c), factor = L::load(per_deviation + c), term = L::load(constant + c)](int64_t row) {
        auto value = L::get(x, row, c);
        return k.dz(value, L::get(dy, row, c)) * k.scale + (value - k.centre) * factor + term;
      };
    });
  });
}
