// The two loops over every pixel of every crop. In Go they took more time than decoding the JPEG.
#include "render.h"

#include <string.h>

#define FOR_EACH_CPU [[gnu::target_clones("avx2", "default")]]
#define INLINE [[gnu::always_inline]] static inline

typedef uint8_t bytes [[gnu::vector_size(16)]];
typedef uint32_t channels [[gnu::vector_size(16)]];

// Weights have 11 bits, so that two of them and a level fit into a channel.
enum { bits = 11, one = 1 << bits };

INLINE channels widened(const uint8_t *pixel) {
  uint32_t word;
  memcpy(&word, pixel, sizeof word);
  return (channels)__builtin_shufflevector((bytes)(channels){word}, (bytes){}, 0, 16, 16, 16, 1, 16, 16, 16, 2, 16, 16, 16, 3, 16, 16, 16);
}

INLINE int64_t clamped(int64_t position, int64_t size) { return position < 0 ? 0 : position >= size ? size - 1 : position; }

[[gnu::noinline]] static channels anywhere(const gf_source *restrict s, int64_t x, int64_t y) {
  int64_t inside_x = clamped(x, s->width), inside_y = clamped(y, s->height);
  bool is_empty = s->width == 0 || s->height == 0;
  if (is_empty || (!s->repeats_edge && (inside_x != x || inside_y != y))) return (channels){} + s->beyond;
  return widened(s->pixels + 3 * (inside_y * s->width + inside_x));
}

// Reads bilinearly, in fixed point.
FOR_EACH_CPU void gf_sample(gf_source s, const gf_line *lines, int64_t width, int64_t height, uint8_t *restrict crop) {
  const int64_t rounding = 1 << (31 - bits);
  const uint64_t inner_width = s.width > 0 ? s.width - 1 : 0, inner_height = s.height > 0 ? s.height - 1 : 0;
  for (int64_t row = 0; row < height; row++) {
    gf_line line = lines[row];
    int64_t at_x = line.x + rounding, at_y = line.y + rounding;
    for (int64_t column = 0; column < width; column++, at_x += line.step_x, at_y += line.step_y, crop += 3) {
      int64_t x = at_x >> 32, y = at_y >> 32;
      uint32_t right = (uint32_t)at_x >> (32 - bits), down = (uint32_t)at_y >> (32 - bits);
      channels a, b, c, d;
      if (__builtin_expect((uint64_t)x < inner_width && (uint64_t)y < inner_height, true)) {
        const uint8_t *upper = s.pixels + 3 * (y * s.width + x), *lower = upper + 3 * s.width;
        a = widened(upper), b = widened(upper + 3), c = widened(lower), d = widened(lower + 3);
      } else {
        a = anywhere(&s, x, y), b = anywhere(&s, x + 1, y), c = anywhere(&s, x, y + 1), d = anywhere(&s, x + 1, y + 1);
      }
      channels top = a * one + (b - a) * right, bottom = c * one + (d - c) * right;
      bytes blend = (bytes)((top * one + (bottom - top) * down + one * one / 2) >> 2 * bits);
      uint32_t rgb = ((channels)__builtin_shuffle(blend, (bytes){0, 4, 8}))[0];
      crop[0] = rgb, crop[1] = rgb >> 8, crop[2] = rgb >> 16;
    }
  }
}

FOR_EACH_CPU void gf_drop_alpha(const uint8_t *restrict rgba, int64_t stride, int64_t width, int64_t height, uint8_t *restrict rgb) {
  for (int64_t row = 0; row < height; row++)
    for (int64_t column = 0; column < width; column++)
      for (int channel = 0; channel < 3; channel++) rgb[3 * (row * width + column) + channel] = rgba[row * stride + 4 * column + channel];
}
