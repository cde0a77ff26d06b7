// Thread modes, process settings and the operators that gotch does not wrap.
#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>

#include <climits>

#include "shim.h"

uintptr_t gf_thread() { return pthread_self(); }

gf_modes gf_swap_modes(gf_modes next) {
  using namespace at::autocast;
  gf_modes previous{at::GradMode::is_enabled(), is_autocast_enabled(at::kCPU), is_autocast_enabled(at::kCUDA),
                    get_autocast_dtype(at::kCUDA) == at::kHalf};
  at::GradMode::set_enabled(next.gradients);
  set_autocast_cache_enabled(false);  // it would serve stale weights after an optimiser step
  set_autocast_dtype(at::kCPU, at::kBFloat16);
  set_autocast_dtype(at::kCUDA, next.half ? at::kHalf : at::kBFloat16);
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

// LLVM's and Intel's OpenMP spin for 200 ms. GNU's spins for far less, and has no setter.
void gf_spin_briefly() {
  if (auto set = reinterpret_cast<void (*)(const char *)>(dlsym(RTLD_DEFAULT, "kmp_set_defaults"))) set("KMP_BLOCKTIME=30us");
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

// LibTorch keeps the pinned memory until the copy is done, so the host need not wait for it.
char *gf_upload(const void *bytes, int64_t *shape, int axes, int dtype, int device, void **out) {
  return guarded([&] {
    const at::Tensor pinned = at::empty({shape, size_t(axes)}, at::TensorOptions(at::ScalarType(dtype)).pinned_memory(true));
    memcpy(pinned.data_ptr(), bytes, pinned.nbytes());
    *out = new at::Tensor(pinned.to(at::Device(at::kCUDA, device), pinned.scalar_type(), true));
  });
}

// By default cuDNN rounds float32 to TF32's ten bits.
void gf_exact_convolutions() { at::globalContext().setAllowTF32CuDNN(false); }

void gf_tf32_products(int allowed) { at::globalContext().setAllowTF32CuBLAS(allowed); }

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
