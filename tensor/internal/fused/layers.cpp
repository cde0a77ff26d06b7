// The kernels as operators that autograd can differentiate.
#include <ATen/Parallel.h>
#include <ATen/native/Pool.h>
#include <torch/csrc/autograd/custom_function.h>

#include "glue.h"

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::Function;
using torch::autograd::variable_list;

namespace gf {
namespace {
const Kernels *kernels_with(int lanes) {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (lanes == 16 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) return &avx512;
  if (lanes == 8 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return &avx2;
#endif
  return lanes == 4 ? &portable : nullptr;
}

const Kernels *widest() { return kernels_with(16) ? kernels_with(16) : kernels_with(8) ? kernels_with(8) : &portable; }
const Kernels *chosen = widest();

// Normalise maps several convolutions' outputs into one tensor, side by side. It keeps only its inputs for the
// backward pass, which computes the activation again.
struct Normalise : Function<Normalise> {
  enum { X, Weight, Bias, Slopes, PerBranch };
  enum { Centre, Scale, Shift, Slope, InverseDeviation, Rows };  // of a table, with a column for each channel

  struct Settings {
    std::vector<std::pair<Tensor, Tensor>> running;  // mean and variance; undefined without normalisation
    bool training;
    double momentum, epsilon;
  };

  struct Table {
    float *data;
    int64_t width;
    float *operator[](int row) const { return data + row * width; }
    Affine affine() const { return {(*this)[Centre], (*this)[Scale], (*this)[Shift], (*this)[Slope]}; }
  };

  static void standardise(const Tensor &x, const Tensor &means, const Tensor &variances, const Settings &settings, Table table) {
    const Pixels p = pixels(x);
    float *mean = floats(means), *variance = floats(variances);
    std::vector<double> sums(2 * p.channels);
    if (settings.training) {
      TORCH_CHECK(p.count > 1, "batch normalisation needs more than one value in each channel");
      // Deviations from a typical pixel do not cancel, as squares of raw values would.
      for (int64_t c = 0, middle = p.count / 2 * p.stride + x.size(3) / 2 * p.stride * (p.count > x.size(3)); c < p.channels; c++)
        table[Centre][c] = p.bf16 ? float(static_cast<at::BFloat16 *>(p.data)[middle + c]) : static_cast<float *>(p.data)[middle + c];
      kernels().moments(p, table[Centre], sums.data());
    }
    for (int64_t c = 0; c < p.channels; c++) {
      double centre = mean[c], spread = variance[c];
      if (settings.training) {
        const double offset = sums[c] / p.count;
        centre = table[Centre][c] + offset, spread = std::max(sums[p.channels + c] / p.count - offset * offset, 0.0);
        mean[c] += settings.momentum * (centre - mean[c]);
        variance[c] += settings.momentum * (spread * p.count / (p.count - 1) - variance[c]);
      }
      table[Centre][c] = centre, table[InverseDeviation][c] = 1 / std::sqrt(spread + settings.epsilon);
    }
  }

  static Tensor forward(AutogradContext *ctx, at::TensorList inputs, const Settings &settings) {
    int64_t channels = 0, first = 0;
    for (size_t i = 0; i < inputs.size(); i += PerBranch) channels += inputs[i].size(1);
    Tensor y = new_images(size_of(inputs[X]), channels, inputs[X].scalar_type()), tables = at::zeros({Rows, channels}, at::kFloat);
    variable_list saved{tables};
    for (size_t branch = 0; branch < settings.running.size(); branch++) {
      const Tensor *in = &inputs[branch * PerBranch], x = in_rows(in[X]);
      const int64_t count = x.size(1);
      const auto &[mean, variance] = settings.running[branch];
      TORCH_CHECK(x.scalar_type() == y.scalar_type() && x.size(0) == y.size(0) && x.sizes().slice(2) == y.sizes().slice(2), "the branches differ in size or type");
      for (const Tensor &values : {in[Weight], in[Bias], in[Slopes], mean, variance})
        TORCH_CHECK(!values.defined() || (values.numel() == count && values.is_contiguous()), "a layer of ", values.numel(), " channels was given ", count);
      const Table table{floats(tables) + first, channels};
      std::fill_n(table[InverseDeviation], count, 1);
      if (mean.defined()) standardise(x, mean, variance, settings, table);
      std::transform(table[InverseDeviation], table[InverseDeviation] + count, floats(in[Weight]), table[Scale], std::multiplies());
      std::copy_n(floats(in[Bias]), count, table[Shift]);
      std::copy_n(floats(in[Slopes]), count, table[Slope]);
      kernels().affine(pixels(x), table.affine(), pixels(y.narrow(1, first, count)));
      saved.push_back(x), first += count;
    }
    ctx->save_for_backward(saved);
    ctx->saved_data["training"] = settings.training;
    return y;
  }

  static variable_list backward(AutogradContext *ctx, variable_list gradients) {
    const variable_list saved = ctx->get_saved_variables();
    const Tensor all = in_rows(gradients[0]);
    const bool training = ctx->saved_data["training"].toBool();
    variable_list results;
    int64_t first = 0;
    for (size_t branch = 1; branch < saved.size(); branch++) {
      const Tensor &x = saved[branch];
      const Pixels p = pixels(x), dy = pixels(all.narrow(1, first, p.channels));
      const Table table{floats(saved[0]) + first, all.size(1)};
      auto per_channel = [&] { return at::empty({p.channels}, at::kFloat); };
      Tensor dx = new_images(size_of(x), p.channels, x.scalar_type()), dweight = per_channel(), dbias = per_channel(), dslopes = per_channel();
      std::vector<double> sums(3 * p.channels);
      std::vector<float> per_deviation(p.channels), constant(p.channels);
      kernels().affine_sums(p, table.affine(), dy, sums.data());
      float *by_weight = floats(dweight), *by_bias = floats(dbias), *by_slope = floats(dslopes);
      for (int64_t c = 0; c < p.channels; c++) {
        const double inverse = table[InverseDeviation][c], share = training ? -table[Scale][c] / double(p.count) : 0;
        by_bias[c] = sums[c], by_weight[c] = sums[p.channels + c] * inverse, by_slope[c] = sums[2 * p.channels + c];
        per_deviation[c] = share * by_weight[c] * inverse, constant[c] = share * by_bias[c];
      }
      kernels().affine_backward(p, table.affine(), dy, per_deviation.data(), constant.data(), pixels(dx));
      results.insert(results.end(), {dx, dweight, dbias, dslopes}), first += p.channels;
    }
    results.emplace_back();  // for the settings
    return results;
  }
};

struct MaxPool : Function<MaxPool> {
  static Tensor forward(AutogradContext *ctx, const Tensor &input, const Pooling &p, bool learns) {
    const Tensor x = in_rows(input), y = new_images(p.out, x.size(1), x.scalar_type()), winners = learns ? at::empty_like(y) : Tensor();
    kernels().pool(p, pixels(x), pixels(y), learns ? pixels(winners) : Pixels{});
    ctx->save_for_backward({winners});
    ctx->saved_data["pooling"] = std::vector{p.in.height, p.in.width, p.window, p.stride, p.pad};
    return y;
  }

  static variable_list backward(AutogradContext *ctx, variable_list gradients) {
    const Tensor dy = in_rows(gradients[0]);
    const auto numbers = ctx->saved_data["pooling"].toIntVector();
    const Pooling p{{dy.size(0), numbers[0], numbers[1]}, size_of(dy), numbers[2], numbers[3], numbers[4]};
    const Tensor dx = new_images(p.in, dy.size(1), dy.scalar_type());
    kernels().pool_backward(p, pixels(dy), pixels(ctx->get_saved_variables()[0]), pixels(dx));
    return {dx, {}, {}};
  }
};

struct Winograd : Function<Winograd> {
  static Tensor forward(AutogradContext *ctx, const Tensor &x, const Tensor &weight) {
    ctx->save_for_backward({x, weight});
    return conv3(x, in_panels(weight));
  }

  static variable_list backward(AutogradContext *ctx, variable_list gradients) {
    const variable_list saved = ctx->get_saved_variables();
    const Tensor x = dense(saved[0]), weight = dense(saved[1]), dy = dense(gradients[0]);
    const Conv3 c{size_of(x), weight.size(1), weight.size(0)};
    Tensor dx, dweight;
    if (ctx->needs_input_grad(0)) {
      const Tensor reversed = at::empty({c.in / 16, c.out, 3, 3, 16}, at::kFloat);
      kernels().reverse_weights(c, floats(weight), floats(reversed));
      dx = conv3(dy, reversed);
    }
    if (ctx->needs_input_grad(1)) kernels().conv3_weights(c, floats(x), floats(dy), floats(dweight = at::empty_like(weight)));
    return {dx, dweight};
  }
};

struct WarpCells : Function<WarpCells> {
  static Tensor forward(AutogradContext *ctx, const Tensor &images, const Tensor &matrices, int64_t cells, double origin, double least) {
    ctx->save_for_backward({images, matrices});
    ctx->saved_data["settings"] = std::vector<double>{double(cells), origin, least};
    const Tensor y = at::empty_like(images);
    kernels().warp({size_of(images), cells, float(origin), float(least), floats(images), floats(matrices)}, floats(y));
    return y;
  }

  static variable_list backward(AutogradContext *ctx, variable_list gradients) {
    const variable_list saved = ctx->get_saved_variables();
    const auto s = ctx->saved_data["settings"].toDoubleVector();
    const Tensor dy = dense(gradients[0]), dmatrices = at::empty_like(saved[1]);
    kernels().warp_backward({size_of(dy), int64_t(s[0]), float(s[1]), float(s[2]), floats(saved[0]), floats(saved[1])}, floats(dy), floats(dmatrices));
    return {{}, dmatrices, {}, {}, {}};
  }
};
}  // namespace

const Kernels &kernels() {
  at::internal::lazy_init_num_threads();
  return *chosen;
}

bool suits_winograd(const Tensor &x, at::IntArrayRef w, gf_conv conv) {
  return x.is_cpu() && x.scalar_type() == at::kFloat && x.dim() == 4 && x.size(1) == w[1] && std::min(x.size(2), x.size(3)) >= 4 && w[2] == 3 &&
         w[3] == 3 && conv.stride == 1 && conv.pad == 1 && conv.groups == 1 && w[0] % 16 == 0 && w[1] % 16 == 0;
}

Tensor in_panels(const Tensor &weight) {
  const Tensor from = dense(weight), panels = at::empty({weight.size(0) / 16, weight.size(1), 3, 3, 16}, at::kFloat);
  kernels().arrange_weights({{}, weight.size(1), weight.size(0)}, floats(from), floats(panels));
  return panels;
}

Tensor conv3(const Tensor &input, const Tensor &panels, const float *bias, const float *slope) {
  const Tensor x = dense(input), y = new_images(size_of(x), 16 * panels.size(0), at::kFloat);
  kernels().conv3({size_of(x), x.size(1), y.size(1)}, floats(x), floats(panels), bias, slope, floats(y));
  return y;
}

Tensor max_pool(const Tensor &x, int64_t window, int64_t stride, int64_t pad, bool ceil) {
  auto pooled = [&](int axis) { return at::native::pooling_output_shape<int64_t>(x.size(axis), window, pad, stride, 1, ceil); };
  const Pooling p{size_of(x), {x.size(0), pooled(2), pooled(3)}, window, stride, pad};
  TORCH_CHECK(window <= 3 && p.out.height > 0 && p.out.width > 0, "cannot pool ", x.sizes(), " by ", window);
  return MaxPool::apply(x, p, at::GradMode::is_enabled() && x.requires_grad());
}
}  // namespace gf

using namespace gf;

int gf_use_lanes(int lanes) {
  const Kernels *wanted = lanes ? kernels_with(lanes) : widest();
  return wanted && (chosen = wanted);
}

char *gf_normalise(gf_branch *branches, int count, int training, double momentum, double epsilon, void **out) {
  return guarded([&] {
    variable_list inputs;
    Normalise::Settings settings{{}, training && branches[0].mean, momentum, epsilon};
    for (const gf_branch &b : c10::ArrayRef(branches, count)) {
      const int64_t channels = tensor_at(b.x).size(1);
      inputs.insert(inputs.end(), {tensor_at(b.x), b.mean ? tensor_at(b.weight) : at::ones({channels}), b.mean ? tensor_at(b.bias) : at::zeros({channels}),
                                   slopes_of(optional_at(b.slopes), b.relu, channels)});
      settings.running.emplace_back(optional_at(b.mean), optional_at(b.variance));
    }
    *out = new Tensor(Normalise::apply(at::TensorList(inputs), settings));
  });
}

char *gf_max_pool(void *x, int64_t window, int64_t stride, int64_t pad, int ceil, void **out) {
  return guarded([&] { *out = new Tensor(max_pool(tensor_at(x), window, stride, pad, ceil)); });
}

int gf_suits_winograd(void *x, void *weight, gf_conv conv) {
  return tensor_at(weight).dim() == 4 && suits_winograd(tensor_at(x), tensor_at(weight).sizes(), conv);
}

char *gf_winograd(void *x, void *weight, void **out) {
  return guarded([&] { *out = new Tensor(Winograd::apply(tensor_at(x), tensor_at(weight))); });
}

char *gf_warp(void *images, void *matrices, int64_t cells, double origin, double least_divisor, void **out) {
  return guarded([&] {
    const Tensor x = dense(tensor_at(images)), m = tensor_at(matrices).contiguous();
    TORCH_CHECK(x.size(1) == 3 && x.size(2) > 1 && x.size(3) > 1 && x.size(3) <= 1024 && x.size(2) % cells == 0 && x.size(3) % cells == 0 &&
                    m.numel() == x.size(0) * cells * cells * 9 && !x.requires_grad(),
                "cannot warp ", x.sizes(), " by ", m.sizes());
    *out = new Tensor(WarpCells::apply(x, m, cells, origin, least_divisor));
  });
}
