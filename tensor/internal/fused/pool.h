// Max pooling. As in LibTorch, the first of equal values wins, and NaN beats everything.

// Taps lists the rows that one pixel reads, each with its place in a window. Windows are at most 3×3.
struct Taps {
  int count = 0;
  int64_t rows[9];
  float places[9];
  void add(int64_t row, int64_t place) { rows[count] = row, places[count++] = place; }
};

template <class L, bool KeepWinners>
void pool_line(const Pooling p, const Pixels x, const Pixels y, const Pixels winners, int64_t line) {
  using Floats = typename L::Floats;
  const int64_t image = line / p.out.height, top = line % p.out.height * p.stride - p.pad;
  for (int64_t column = 0; column < p.out.width; column++) {
    const int64_t left = column * p.stride - p.pad, row = line * p.out.width + column;
    Taps taps;
    for (int64_t i = std::max<int64_t>(top, 0); i < std::min(top + p.window, p.in.height); i++)
      for (int64_t j = std::max<int64_t>(left, 0); j < std::min(left + p.window, p.in.width); j++)
        taps.add((image * p.in.height + i) * p.in.width + j, (i - top) * p.window + j - left);
    for (int64_t c = 0; c < x.channels; c += L::count) {
      Floats best = L::get(x, taps.rows[0], c), winner = Floats{} + taps.places[0], broken{};
      for (int i = 1; i < taps.count; i++) {
        Floats value = L::get(x, taps.rows[i], c);
        if constexpr (KeepWinners) winner = value > best ? taps.places[i] - Floats{} : winner;
        best = value > best ? value : best;
        broken = (Floats)((typename L::Words)broken | (typename L::Words)(value != value));  // all ones are a NaN
      }
      L::put(y, row, c, (Floats)((typename L::Words)best | (typename L::Words)broken));
      if constexpr (KeepWinners) L::put(winners, row, c, winner);
    }
  }
}

void pool(Pooling p, Pixels x, Pixels y, Pixels winners) {
  by_type(x, [&]<class L>(L) {
#pragma omp parallel for if (x.count * x.channels > worth_threads)
    for (int64_t line = 0; line < p.out.images * p.out.height; line++)
      winners.data ? pool_line<L, true>(p, x, y, winners, line) : pool_line<L, false>(p, x, y, winners, line);
  });
}

// Each input pixel collects from the windows that hold it, so nothing is zeroed or written twice.
template <class L>
void unpool_line(const Pooling p, const Pixels dy, const Pixels winners, const Pixels dx, int64_t line) {
  auto first_window = [&](int at) { return at < p.window ? 0 : int(at - p.window) / int(p.stride) + 1; };
  const int64_t image = line / p.in.height, down = line % p.in.height + p.pad, first_line = first_window(down);
  for (int64_t column = 0; column < p.in.width; column++) {
    const int64_t across = column + p.pad, first_column = first_window(across);
    Taps taps;
    for (int64_t i = first_line; i * p.stride <= down && i < p.out.height; i++)
      for (int64_t j = first_column; j * p.stride <= across && j < p.out.width; j++)
        taps.add((image * p.out.height + i) * p.out.width + j, (down - i * p.stride) * p.window + across - j * p.stride);
    for (int64_t c = 0; c < dx.channels; c += L::count) {
      typename L::Floats total{};
      for (int i = 0; i < taps.count; i++) total += L::get(winners, taps.rows[i], c) == taps.places[i] ? L::get(dy, taps.rows[i], c) : 0;
      L::put(dx, line * p.in.width + column, c, total);
    }
  }
}

void pool_backward(Pooling p, Pixels dy, Pixels winners, Pixels dx) {
  by_type(dx, [&]<class L>(L) {
#pragma omp parallel for if (dx.count * dx.channels > worth_threads)
    for (int64_t line = 0; line < p.in.images * p.in.height; line++) unpool_line<L>(p, dy, winners, dx, line);
  });
}
