// The kernels as operators that autograd can differentiate.
#include <ATen/ATen.h>
#include <ATen/native/Pool.h>
#include <torch/csrc/autograd/custom_function.h>

#include "driver.h"
#include "gpu.h"
#include "kernels.h"

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::Function;
using torch::autograd::variable_list;

namespace gf::gpu {
namespace {
bool is_aligned(const Tensor &t) { return reinterpret_cast<uintptr_t>(t.data_ptr()) % alignof(Lane) == 0; }

int64_t pixel_stride(const Tensor &x) { return x.is_contiguous(at::MemoryFormat::ChannelsLast) ? x.size(1) : x.stride(3); }

// Keeps x if it is some lanes of a channels-last tensor, and otherwise copies it.
Tensor in_lanes(const Tensor &x) {
  const bool is_slice = x.stride(1) == 1 && x.stride(3) >= x.size(1) && x.stride(3) % lane_width == 0 &&
                        x.stride(2) == x.size(3) * x.stride(3) && x.stride(0) == x.size(2) * x.stride(2);
  const bool fits = is_aligned(x) && (is_slice || x.is_contiguous(at::MemoryFormat::ChannelsLast));
  return fits ? x : x.clone(at::MemoryFormat::ChannelsLast);
}

Pixels pixels(const Tensor &x) { return {x.data_ptr(), pixel_stride(x)}; }

int64_t pixel_count(const Tensor &x) { return x.numel() / x.size(1); }

Tensor new_images(const Tensor &like, int64_t channels, int64_t height, int64_t width) {
  return at::empty({like.size(0), channels, height, width}, like.options(), at::MemoryFormat::ChannelsLast);
}

Tensor new_floats(const Tensor &like, at::IntArrayRef shape) { return at::empty(shape, like.options().dtype(at::kFloat)); }

float *per_channel(const Tensor &values, const Tensor &x) {
  if (!values.defined()) return nullptr;
  TORCH_CHECK(values.numel() == x.size(1), "a layer of ", values.numel(), " channels was given ", x.size(1));
  TORCH_CHECK(values.device() == x.device() && values.is_contiguous() && is_aligned(values), "a layer's weights are not a plain vector on ", x.device());
  return values.data_ptr<float>();
}

// Tiling cuts a tensor into blocks. It depends on the shape alone, so sums are the same on every run and every GPU.
struct Tiling {
  unsigned grid_width, grid_height, block_width, block_height;

  static unsigned parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

  static Tiling of(const Tensor &x, int pixels_per_thread, unsigned most_blocks) {
    constexpr int widest = 32;
    const int64_t lanes = x.size(1) / lane_width;
    const unsigned tiles = parts(lanes, widest), width = parts(lanes, tiles), height = block_threads / width;
    return {tiles, std::min(parts(pixel_count(x), height * pixels_per_thread), parts(most_blocks, tiles)), width, height};
  }

  static Tiling for_sums(const Tensor &x) { return of(x, 8, 256); }
  static Tiling for_values(const Tensor &x) { return of(x, 4, 1024); }
  static Tiling for_windows(const Tensor &x) { return of(x, 1, 32768); }
  static Tiling for_totals(const Tensor &x) { return {unsigned(x.size(1) / lane_width), 1, 1, 128}; }

  template <class Arguments> void launch(const char *kernel, const Tensor &x, const Arguments &arguments) const {
    const std::string name = std::string(kernel) + (x.scalar_type() == at::kBFloat16 ? "_bf16" : "_float32");
    driver->launch(x.device(), {name, grid_width, grid_height, block_width, block_height, &arguments, sizeof arguments});
  }
};

// Normalise maps several convolutions' outputs into one tensor, side by side. It keeps only its inputs for the
// backward pass, which computes the activation again.
struct Normalise : Function<Normalise> {
  // A branch's tensors. All but X may be undefined. Autograd is given the defined ones up to Slopes.
  enum { X, Weight, Bias, Slopes, Mean, Variance, PerBranch };

  struct Settings {
    variable_list tensors;
    std::vector<double> slopes;  // of each branch that has no tensor of them
    bool training;
    double momentum, epsilon;
  };

  static Normalisation describe(const Tensor *branch, double slope, double epsilon) {
    const Tensor &x = branch[X];
    Normalisation n{};
    n.x = pixels(x);
    n.pixels = pixel_count(x);
    n.channels = x.size(1);
    n.mean = per_channel(branch[Mean], x);
    n.variance = per_channel(branch[Variance], x);
    n.weight = per_channel(branch[Weight], x);
    n.bias = per_channel(branch[Bias], x);
    n.slopes = per_channel(branch[Slopes], x);
    n.slope = slope;
    n.epsilon = epsilon;
    return n;
  }

  // Gives [count, channels] totals over all pixels, by two kernels.
  static Tensor reduce(const Tensor &x, Normalisation n, int count, const char *sum, const char *finish) {
    const Tiling tiling = Tiling::for_sums(x);
    const Tensor partial_sums = new_floats(x, {tiling.grid_height, count, n.channels}), totals = new_floats(x, {count, n.channels});
    n.parts = tiling.grid_height;
    n.partial_sums = partial_sums.data_ptr<float>();
    n.totals = totals.data_ptr<float>();
    tiling.launch(sum, x, n);
    Tiling::for_totals(x).launch(finish, x, n);
    return totals;
  }

  // Updates the branch's running statistics, and puts the batch's in their place.
  static void take_statistics(Tensor *branch, double momentum) {
    Normalisation n = describe(branch, 0, 0);
    TORCH_CHECK(n.pixels > 1, "batch normalisation needs more than one value in each channel");
    n.running_mean = per_channel(branch[Mean], branch[X]);
    n.running_variance = per_channel(branch[Variance], branch[X]);
    n.momentum = momentum;
    const Tensor statistics = reduce(branch[X], n, 2, "sum_moments", "finish_moments");
    branch[Mean] = statistics[0];
    branch[Variance] = statistics[1];
  }

  static Tensor forward(AutogradContext *ctx, at::TensorList, const Settings &settings) {
    variable_list tensors = settings.tensors;
    int64_t channels = 0, first = 0;
    for (size_t i = 0; i < tensors.size(); i += PerBranch) channels += tensors[i].size(1);
    const Tensor y = new_images(tensors[X], channels, tensors[X].size(2), tensors[X].size(3));
    for (size_t i = 0; i < settings.slopes.size(); i++) {
      Tensor *branch = &tensors[i * PerBranch];
      const Tensor &x = branch[X] = in_lanes(branch[X]);
      TORCH_CHECK(x.dtype() == y.dtype() && x.device() == y.device() && x.size(0) == y.size(0) && x.sizes().slice(2) == y.sizes().slice(2),
                  "the branches differ in size or type");
      if (settings.training && branch[Mean].defined()) take_statistics(branch, settings.momentum);
      Normalisation n = describe(branch, settings.slopes[i], settings.epsilon);
      n.y = pixels(y.narrow(1, first, n.channels));
      Tiling::for_values(x).launch("normalise", x, n);
      first += n.channels;
    }
    ctx->save_for_backward(tensors);
    ctx->saved_data["slopes"] = settings.slopes;
    ctx->saved_data["training"] = settings.training;
    ctx->saved_data["epsilon"] = settings.epsilon;
    return y;
  }

  static variable_list backward(AutogradContext *ctx, variable_list gradients) {
    const variable_list tensors = ctx->get_saved_variables();
    const std::vector<double> slopes = ctx->saved_data["slopes"].toDoubleVector();
    const Tensor dy = in_lanes(gradients[0]);
    variable_list results;
    int64_t first = 0;
    for (size_t i = 0; i < slopes.size(); i++) {
      const Tensor *branch = &tensors[i * PerBranch], &x = branch[X];
      const Tensor dx = new_images(x, x.size(1), x.size(2), x.size(3));
      Normalisation n = describe(branch, slopes[i], ctx->saved_data["epsilon"].toDouble());
      n.y = pixels(dy.narrow(1, first, n.channels));
      n.dx = pixels(dx);
      n.training = ctx->saved_data["training"].toBool() && n.mean;
      const Tensor totals = reduce(x, n, 3, "sum_gradients", "finish_gradients");
      n.totals = totals.data_ptr<float>();
      Tiling::for_values(x).launch("normalise_backward", x, n);
      results.push_back(dx);
      if (n.weight) results.push_back(totals[1]);
      if (n.bias) results.push_back(totals[0]);
      if (n.slopes) results.push_back(totals[2]);
      first += n.channels;
    }
    results.emplace_back();  // for the settings
    return results;
  }
};

struct MaxPool : Function<MaxPool> {
  // The geometry is the window, the stride and the padding.
  static Pooling describe(const Tensor &x, const Tensor &y, const Tensor &winners, const std::vector<int64_t> &geometry) {
    TORCH_CHECK(pixel_count(x) < INT32_MAX, "the batch has too many pixels");
    Pooling p{pixels(x), pixels(y), winners.defined() ? winners.data_ptr<uint8_t>() : nullptr};
    p.channels = x.size(1);
    p.height = x.size(2);
    p.width = x.size(3);
    p.out_height = y.size(2);
    p.out_width = y.size(3);
    p.window = geometry[0];
    p.stride = geometry[1];
    p.pad = geometry[2];
    return p;
  }

  static Tensor forward(AutogradContext *ctx, const Tensor &input, std::vector<int64_t> geometry, bool ceil, bool learns) {
    const Tensor x = in_lanes(input);
    auto pooled = [&](int axis) { return at::native::pooling_output_shape<int64_t>(x.size(axis), geometry[0], geometry[2], geometry[1], 1, ceil); };
    TORCH_CHECK(pooled(2) > 0 && pooled(3) > 0, "the image is smaller than the pooling's window");
    const Tensor y = new_images(x, x.size(1), pooled(2), pooled(3)), winners = learns ? at::empty_like(y, at::kByte) : Tensor();
    Pooling p = describe(x, y, winners, geometry);
    p.pixels = pixel_count(y);
    Tiling::for_windows(y).launch("max_pool", x, p);
    ctx->save_for_backward({winners});
    ctx->saved_data["geometry"] = geometry;
    ctx->saved_data["shape"] = x.sizes();
    return y;
  }

  static variable_list backward(AutogradContext *ctx, variable_list gradients) {
    const std::vector<int64_t> shape = ctx->saved_data["shape"].toIntVector();
    const Tensor dy = in_lanes(gradients[0]), dx = new_images(dy, shape[1], shape[2], shape[3]);
    Pooling p = describe(dx, dy, ctx->get_saved_variables()[0], ctx->saved_data["geometry"].toIntVector());
    p.pixels = pixel_count(dx);
    Tiling::for_windows(dx).launch("max_pool_backward", dx, p);
    return {dx, {}, {}, {}};
  }
};

Tensor optional_at(void *handle) { return handle ? tensor_at(handle) : Tensor(); }
}  // namespace
}  // namespace gf::gpu

using namespace gf::gpu;

char *gf_gpu_compile(int device, const char *source) {
  return guarded([&] { driver->compile(at::Device(at::kCUDA, device), source); });
}

char *gf_gpu_normalise(gf_branch *branches, int count, int training, double momentum, double epsilon, void **out) {
  return guarded([&] {
    Normalise::Settings settings{{}, {}, bool(training), momentum, epsilon};
    variable_list differentiable;
    for (const gf_branch &b : c10::ArrayRef(branches, count)) {
      const Tensor &x = tensor_at(b.x);
      Tensor slopes = optional_at(b.slopes);
      if (slopes.defined() && slopes.numel() == 1) slopes = slopes.expand({x.size(1)}).contiguous();
      for (const Tensor &t : {x, optional_at(b.weight), optional_at(b.bias), slopes}) {
        settings.tensors.push_back(t);
        if (t.defined()) differentiable.push_back(t);
      }
      settings.tensors.push_back(optional_at(b.mean));
      settings.tensors.push_back(optional_at(b.variance));
      settings.slopes.push_back(b.relu ? 0 : 1);
    }
    *out = new Tensor(Normalise::apply(at::TensorList(differentiable), settings));
  });
}

char *gf_gpu_max_pool(void *x, int64_t window, int64_t stride, int64_t pad, int ceil, void **out) {
  return guarded([&] {
    TORCH_CHECK(window >= 1 && window <= 3 && stride >= 1 && 2 * pad <= window, "the pooling's window must be 1 to 3, and at least twice its padding");
    const bool learns = at::GradMode::is_enabled() && tensor_at(x).requires_grad();
    *out = new Tensor(MaxPool::apply(tensor_at(x), std::vector{window, stride, pad}, bool(ceil), learns));
  });
}
