// Between LibTorch's tensors and the kernels' plain memory.
#pragma once
#include <ATen/ATen.h>

#include <functional>
#include <map>
#include <mutex>

#include "fused.h"
#include "kernels.h"

namespace gf {
// The widest kernels that this CPU can run.
const Kernels &kernels();

inline at::Tensor optional_at(void *handle) { return handle ? tensor_at(handle) : at::Tensor(); }

inline at::Tensor dense(const at::Tensor &x) { return x.contiguous(at::MemoryFormat::ChannelsLast); }

inline Size size_of(const at::Tensor &x) { return {x.size(0), x.size(2), x.size(3)}; }

inline at::Tensor new_images(Size size, int64_t channels, at::ScalarType type) {
  return at::empty({size.images, channels, size.height, size.width}, type, at::MemoryFormat::ChannelsLast);
}

inline float *floats(const at::Tensor &x) { return x.data_ptr<float>(); }

// Keeps x if it is some channels of a channels-last tensor, and otherwise copies it.
inline at::Tensor in_rows(const at::Tensor &x) {
  const bool is_slice = x.stride(1) == 1 && x.stride(3) >= x.size(1) && x.stride(2) == x.size(3) * x.stride(3) &&
                        x.stride(0) == x.size(2) * x.stride(2);
  return is_slice ? x : dense(x);
}

// x comes from in_rows or dense.
inline Pixels pixels(const at::Tensor &x) {
  TORCH_CHECK(x.is_cpu() && x.size(1) % 4 == 0 && (x.scalar_type() == at::kFloat || x.scalar_type() == at::kBFloat16));
  const int64_t stride = x.is_contiguous(at::MemoryFormat::ChannelsLast) ? x.size(1) : x.stride(3);
  return {x.data_ptr(), x.size(0) * x.size(2) * x.size(3), x.size(1), stride, x.scalar_type() == at::kBFloat16};
}

// Every activation is a slope for negative values: 1 for none, 0 for ReLU.
inline at::Tensor slopes_of(const at::Tensor &slopes, bool relu, int64_t channels) {
  return slopes.defined() ? slopes.to(at::kFloat).expand({channels}).contiguous() : at::full({channels}, relu ? 0.f : 1.f);
}

bool suits_winograd(const at::Tensor &x, at::IntArrayRef weight_shape, gf_conv conv);
at::Tensor in_panels(const at::Tensor &weight);
at::Tensor conv3(const at::Tensor &x, const at::Tensor &panels, const float *bias = nullptr, const float *slope = nullptr);
at::Tensor max_pool(const at::Tensor &x, int64_t window, int64_t stride, int64_t pad, bool ceil);

// Packings holds a weight in the layouts that oneDNN wants, which depend on the input's size and on the threads.
// Given another layout, it would reorder the weight in every call, which takes longer than a small convolution.
class Packings {
 public:
  at::Tensor for_input(const at::Tensor &x, const std::function<at::Tensor()> &pack);

 private:
  std::mutex mutex;
  std::map<std::vector<int64_t>, at::Tensor> by_input;
  std::map<std::string, at::Tensor> by_layout;
};

// FixedConv is a convolution, a bias and an activation whose weights no longer change. Threads may share it.
class FixedConv {
 public:
  FixedConv(const at::Tensor &weight, const at::Tensor &bias, const at::Tensor &slopes, bool relu, gf_conv conv, int arithmetic);
  at::Tensor operator()(const at::Tensor &x);

 private:
  at::Tensor by_winograd(const at::Tensor &x);
  at::Tensor by_onednn(const at::Tensor &x);
  at::Tensor in_bytes(const at::Tensor &x);

  at::Tensor weight, bias, slopes;
  const bool relu, leaky;
  const gf_conv conv;
  const int arithmetic;
  // Each way prepares the weights when it is first taken.
  std::once_flag winograd_once, onednn_once, bytes_once;
  at::Tensor panels, zeros, ones, whole, steps, weight_sums, no_offsets;
  Packings packed, packed_bytes;
};
}  // namespace gf
