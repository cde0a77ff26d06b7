#include <stdbool.h>
#include <stdint.h>

// Interleaved RGB, with one readable byte after its end.
typedef struct {
  const uint8_t *pixels;
  int64_t width, height;
  bool repeats_edge;
  uint8_t beyond;  // otherwise the grey level outside it
} gf_source;

// Where a row of a crop starts in its source, and the step for each pixel, with 32 bits after the point.
typedef struct {
  int64_t x, y, step_x, step_y;
} gf_line;

void gf_sample(gf_source source, const gf_line *lines, int64_t width, int64_t height, uint8_t *crop);
void gf_drop_alpha(const uint8_t *rgba, int64_t stride, int64_t width, int64_t height, uint8_t *rgb);
