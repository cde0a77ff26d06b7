// The way into and out of an int8 convolution. Levels follow each image, so nothing has to be calibrated,
// and a face's vector does not depend on its neighbours in a batch.

Level find_level(const float *x, int64_t count) {
  Vector least{}, most{}, broken{};
  for (int64_t i = 0; i < count; i += lanes) {
    const Vector v = Widest::load(x + i);
    least = v < least ? v : least, most = v > most ? v : most;
    broken = (Vector)((Widest::Words)broken | (Widest::Words)(v != v));
  }
  float low = 0, high = 1e-20f, nan_or_zero = 0;
  for (int i = 0; i < lanes; i++) low = std::min(low, least[i]), high = std::max(high, most[i]), nan_or_zero += broken[i];
  const float step = (high - low) / 254;  // one level is spare, as zero is rounded to a whole one
  return {step + nan_or_zero, __builtin_ceilf(-low / step)};
}

void quantise(Size size, int64_t channels, int64_t pad, const float *x, uint8_t *bytes, Level *levels) {
  const int64_t line = size.width * channels, margin = pad * channels, padded = line + 2 * margin;
#pragma omp parallel for if (size.images > 1)
  for (int64_t image = 0; image < size.images; image++) {
    const float *from = x + image * size.height * line;
    const Level level = levels[image] = find_level(from, size.height * line);
    const float scale = 1 / level.step, shift = level.zero + 0.5f;
    uint8_t *to = bytes + image * (size.height + 2 * pad) * padded;
    if (pad) std::fill_n(to, (size.height + 2 * pad) * padded, uint8_t(level.zero));
    to += pad * padded + margin;
    for (int64_t row = 0, count = line; row < size.height; row++, from += line, to += padded) {
#pragma omp simd
      for (int64_t i = 0; i < count; i++) to[i] = int(from[i] * scale + shift);
    }
  }
}

void dequantise(Size size, int64_t channels, const Level *levels, const float *weight_sums, const float *bias, const float *slope, float *y) {
#pragma omp parallel for if (size.images * size.height * size.width * channels > worth_threads)
  for (int64_t line = 0; line < size.images * size.height; line++) {
    const Level level = levels[line / size.height];
    for (int64_t c = 0; c < channels; c += lanes) {
      const Vector shift = Widest::load(bias + c) - level.zero * level.step * Widest::load(weight_sums + c), negative = Widest::load(slope + c);
      float *at = y + line * size.width * channels + c;
      for (int64_t j = size.width; j > 0; j--, at += channels) Widest::store(at, leaky(Widest::load(at) * level.step + shift, negative));
    }
  }
}
