// Defines the table GF_VARIANT, with vectors of GF_LANES floats and the instructions that GF_TARGET names.
#include <omp.h>

#include <algorithm>
#include <array>
#include <new>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels.h"

// The library's headers come first and all below is private, so the linker shares no code that a CPU may lack.
GF_TARGET

namespace gf {
namespace {
constexpr int lanes = GF_LANES;
#include "lanes.h"

#include "bytes.h"
#include "norm.h"
#include "pool.h"
#include "warp.h"
#include "winograd.h"
}  // namespace

const Kernels GF_VARIANT{moments, affine, affine_sums, affine_backward, pool, pool_backward, arrange_weights,
                         reverse_weights, conv3, conv3_weights, warp, warp_backward, quantise, dequantise};
}  // namespace gf
