// Convolutions for inference, each by the quickest way that suits it.
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "glue.h"

using at::Tensor;

namespace gf {
namespace {
Tensor call(const char *name, const char *overload, std::vector<c10::IValue> stack) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, overload).callBoxed(&stack);
  return stack[0].toTensor();
}

std::vector<int64_t> twice(int64_t value) { return {value, value}; }
using NoScalars = c10::List<std::optional<at::Scalar>>;

// Without such instructions int8 is twice as quick as float32, and Winograd's method is quicker still.
bool has_dot_products() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512vnni") || __builtin_cpu_supports("avxvnni");
#else
  return true;
#endif
}
}  // namespace

Tensor Packings::for_input(const Tensor &x, const std::function<Tensor()> &pack) {
  const std::vector<int64_t> key{x.size(0), x.size(2), x.size(3), at::get_num_threads()};
  const std::lock_guard lock(mutex);
  if (auto found = by_input.find(key); found != by_input.end()) return found->second;
  if (by_input.size() >= 256) by_input.clear();  // photos come in every size, and layouts in few
  const Tensor weight = pack(), layout = call("mkldnn::_get_mkldnn_serialized_md", "", {weight});
  return by_input[key] = by_layout.try_emplace(std::string(static_cast<const char *>(layout.data_ptr()), layout.numel()), weight).first->second;
}

FixedConv::FixedConv(const Tensor &weight, const Tensor &bias, const Tensor &slopes, bool relu, gf_conv conv, int arithmetic)
    : weight(weight.detach().to(arithmetic == GF_BF16 ? at::kBFloat16 : at::kFloat)),
      bias(bias.defined() ? bias.detach().to(this->weight.scalar_type()).contiguous() : at::zeros({weight.size(0)}, this->weight.options())),
      slopes(slopes_of(slopes, relu, weight.size(0)).detach()),
      relu(relu),
      leaky(slopes.defined()),
      conv(conv),
      arithmetic(arithmetic) {
  TORCH_CHECK(weight.dim() == 4 && this->bias.numel() == weight.size(0));
}

Tensor FixedConv::operator()(const Tensor &input) {
  TORCH_CHECK(input.dim() == 4 && input.size(1) == weight.size(1) * conv.groups, "weights ", weight.sizes(), " cannot convolve ", input.sizes());
  const Tensor x = dense(input.to(weight.scalar_type()));
  // A few tiles do not repay the transform of the weights.
  const bool winograd = suits_winograd(x, weight.sizes(), conv) && x.numel() / x.size(1) >= 128;
  // With few terms in each sum, the way into and out of bytes costs more than it saves.
  const bool bytes = arithmetic == GF_INT8 && conv.groups == 1 && weight.size(0) % 16 == 0 && weight.size(1) % 16 == 0 &&
                     weight.numel() / weight.size(0) >= 128 && (!winograd || has_dot_products());
  return bytes ? in_bytes(x) : winograd ? by_winograd(x) : by_onednn(x);
}

Tensor FixedConv::by_winograd(const Tensor &x) {
  std::call_once(winograd_once, [&] { panels = in_panels(weight); });
  return conv3(x, panels, floats(bias), floats(slopes));
}

Tensor FixedConv::by_onednn(const Tensor &x) {
  std::call_once(onednn_once, [&] { zeros = at::zeros_like(slopes), ones = at::ones_like(slopes); });
  const Tensor ready = packed.for_input(x, [&] {
    return call("mkldnn::_reorder_convolution_weight", "", {weight, twice(conv.pad), twice(conv.stride), twice(1), conv.groups, x.sizes().vec()});
  });
  const Tensor y = call("mkldnn::_convolution_pointwise", "",
                        {x, ready, bias, twice(conv.pad), twice(conv.stride), twice(1), conv.groups, relu ? "relu" : "none", NoScalars(), c10::IValue()});
  if (!leaky) return y;
  if (y.size(1) % 4) return at::prelu(y, slopes.to(y.scalar_type()));
  const Tensor rows = dense(y);
  kernels().affine(pixels(rows), {floats(zeros), floats(ones), floats(zeros), floats(slopes)}, pixels(rows));
  return rows;
}

Tensor FixedConv::in_bytes(const Tensor &x) {
  const Size size = size_of(x);
  const Tensor bytes = new_images({size.images, size.height + 2 * conv.pad, size.width + 2 * conv.pad}, x.size(1), at::kByte);
  std::vector<Level> levels(size.images);
  kernels().quantise(size, x.size(1), conv.pad, floats(x), bytes.data_ptr<uint8_t>(), levels.data());
  std::call_once(bytes_once, [&] {
    // Without dot-product instructions, two products are added in 16 bits, which eight-bit weights could overflow.
    steps = weight.abs().amax({1, 2, 3}).clamp_min(1e-20) / (has_dot_products() ? 127 : 63);
    whole = (weight / steps.view({-1, 1, 1, 1})).round().to(at::kChar).contiguous();
    weight_sums = whole.sum({1, 2, 3}) * steps, no_offsets = at::zeros_like(steps, at::kLong);
  });
  const Tensor ready = packed_bytes.for_input(bytes, [&] {
    return call("onednn::qconv_prepack", "", {whole, steps, 1.0, 0, twice(conv.stride), twice(0), twice(1), 1, bytes.sizes().vec()});
  });
  const Tensor y = dense(call("onednn::qconv2d_pointwise", "",
                              {bytes, 1.0, 0, ready, steps, no_offsets, c10::IValue(), twice(conv.stride), twice(0), twice(1), 1, 1.0, 0,
                               at::kFloat, "none", NoScalars(), ""}));
  kernels().dequantise(size_of(y), y.size(1), levels.data(), floats(weight_sums), floats(bias), floats(slopes), floats(y));
  return y;
}
}  // namespace gf

char *gf_fixed_new(void *weight, void *bias, void *slopes, int relu, gf_conv conv, int arithmetic, void **fixed) {
  return guarded([&] { *fixed = new gf::FixedConv(tensor_at(weight), tensor_at(bias), gf::optional_at(slopes), relu, conv, arithmetic); });
}

char *gf_fixed_apply(void *fixed, void *x, void **out) {
  return guarded([&] { *out = new Tensor((*static_cast<gf::FixedConv *>(fixed))(tensor_at(x))); });
}

void gf_fixed_free(void *fixed) { delete static_cast<gf::FixedConv *>(fixed); }
