// Thread modes, process settings and the operators that gotch does not wrap.
#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>

#include <climits>

#include "shim.h"

namespace {
using Tensors = std::vector<at::Tensor>;

// The weights that have a gradient, each with it and with its optimiser state. The gradients are taken away.
struct Update {
  Tensors weights, gradients, first, second;

  Update(void **all, void **first_state, void **second_state, int count) {
    for (int i = 0; i < count; i++) {
      at::Tensor &weight = tensor_at(all[i]);
      at::Tensor gradient = std::move(weight.mutable_grad());
      weight.mutable_grad().reset();
      if (!gradient.defined()) continue;
      // Fused kernels walk raw memory, so the layouts must agree.
      if (gradient.strides() != weight.strides()) gradient = at::empty_like(weight).copy_(gradient);
      weights.push_back(weight);
      gradients.push_back(gradient);
      first.push_back(tensor_at(first_state[i]));
      if (second_state) second.push_back(tensor_at(second_state[i]));
    }
  }
};
}  // namespace

uintptr_t gf_thread() { return pthread_self(); }

gf_modes gf_swap_modes(gf_modes next) {
  using namespace at::autocast;
  gf_modes previous{at::GradMode::is_enabled(), is_autocast_enabled(at::kCPU), is_autocast_enabled(at::kCUDA)};
  at::GradMode::set_enabled(next.gradients);
  set_autocast_cache_enabled(false);  // it would serve stale weights after an optimiser step
  for (auto device : {at::kCPU, at::kCUDA}) set_autocast_dtype(device, at::kBFloat16);
  set_autocast_enabled(at::kCPU, next.cpu_autocast);
  set_autocast_enabled(at::kCUDA, next.cuda_autocast);
  return previous;
}

char *gf_seed(uint64_t seed) {
  return guarded([&] { at::manual_seed(seed); });
}

char *gf_set_threads(int count) {
  return guarded([&] { at::set_num_threads(count); });
}

int gf_threads() { return at::get_num_threads(); }

// LibTorch's own setter is for the whole process; OpenMP's is for the calling thread.
void gf_compute_alone() {
  at::internal::lazy_init_num_threads();
  if (auto set = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"))) set(1);
}

void gf_keep_freed_memory() {
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  mallopt(M_MMAP_MAX, 0);
}

// mallinfo2 is newer than some users' C library, and differences survive this one's overflow.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
unsigned gf_allocated() {
  const struct mallinfo info = mallinfo();
  return unsigned(info.uordblks) + unsigned(info.hblkhd);
}

// The copy goes through pinned memory on a stream of its own, so neither the host nor the computing stream waits for it.
char *gf_upload(void *host, int index, void **out) {
  return guarded([&] {
    const at::Device device(at::kCUDA, index);
    const c10::impl::VirtualGuardImpl cuda(at::kCUDA);
    const c10::Stream computing = cuda.getStream(device), copying = cuda.getStreamFromGlobalPool(device);
    c10::Event copied(at::kCUDA);
    at::Tensor result;
    {
      const c10::StreamGuard guard(copying);
      result = tensor_at(host).pin_memory().to(device, tensor_at(host).scalar_type(), true);
      copied.record(copying);
    }
    copied.block(computing);
    result.record_stream(computing);
    *out = new at::Tensor(result);
  });
}

// Asks the driver itself, so that the shim builds without CUDA's headers.
int gf_cuda_major(int device) {
  constexpr int compute_capability_major = 75;
  static void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!driver) return 0;
  auto init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  auto attribute = reinterpret_cast<int (*)(int *, int, int)>(dlsym(driver, "cuDeviceGetAttribute"));
  int major = 0;
  return init && attribute && !init(0) && !attribute(&major, compute_capability_major, device) ? major : 0;
}

char *gf_channels_last(void *x, void **out) {
  return guarded([&] { *out = new at::Tensor(tensor_at(x).contiguous(at::MemoryFormat::ChannelsLast)); });
}

char *gf_split(void *x, int64_t axis, int64_t *sizes, int count, void **out) {
  return guarded([&] {
    for (const at::Tensor &part : tensor_at(x).split_with_sizes({sizes, size_t(count)}, axis)) *out++ = new at::Tensor(part);
  });
}

char *gf_sgd(void **weights, void **velocities, int count, gf_update u) {
  return guarded([&] {
    at::NoGradGuard no_grad;
    Update all(weights, velocities, nullptr, count);
    if (all.weights.empty()) return;
    if (u.momentum == 0) all.first.clear();
    at::_fused_sgd_(all.weights, all.gradients, all.first, u.decay, u.momentum, u.rate, 0, false, false, false);
  });
}

char *gf_adamw(void **weights, void **means, void **squares, int count, gf_update u) {
  return guarded([&] {
    at::NoGradGuard no_grad;
    Update all(weights, means, squares, count);
    if (all.weights.empty()) return;
    Tensors steps(all.weights.size(), at::full({}, double(u.step), all.weights[0].options().dtype(at::kFloat)));
    at::_fused_adamw_(all.weights, all.gradients, all.first, all.second, {}, steps, u.rate, u.momentum, 0.999, u.decay,
                      1e-8, false, false);
  });
}
