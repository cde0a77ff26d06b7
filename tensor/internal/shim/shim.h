// What gotch lacks, reached beside it. A tensor handle is a torch::Tensor*, as in gotch.
// A function that can fail returns its message from malloc, or NULL.
#pragma once
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  int gradients, cpu_autocast, cuda_autocast, half;
} gf_modes;

typedef struct {
  double rate, decay, momentum;
  int64_t step;
} gf_update;

// runtime.cpp
uintptr_t gf_thread(void);
gf_modes gf_swap_modes(gf_modes next);
char *gf_seed(uint64_t seed);
char *gf_set_threads(int count);
int gf_threads(void);
void gf_compute_alone(void);
void gf_spin_briefly(void);
void gf_keep_freed_memory(void);
unsigned gf_allocated(void);
char *gf_upload(const void *bytes, int64_t *shape, int axes, int dtype, int device, void **out);
void gf_exact_convolutions(void);
void gf_tf32_products(int allowed);
int gf_cuda_major(int device);
char *gf_channels_last(void *x, void **out);
char *gf_split(void *x, int64_t axis, int64_t *sizes, int count, void **out);

// update.cpp
char *gf_take_gradients(void **weights, int count, void **gradients);
char *gf_set_gradients(void **weights, void **gradients, int count);
char *gf_scale_all(void **targets, int count, double factor);
char *gf_add_all(void **targets, void **sources, int count, double factor);
char *gf_joint_norm(void **tensors, int count, void **norm);
char *gf_clip_norm(void **gradients, int count, double limit);
char *gf_sgd(void **weights, void **velocities, int count, gf_update update);
char *gf_adamw(void **weights, void **means, void **squares, int count, gf_update update);

// script.cpp
char *gf_script_load(const char *bytes, size_t size, int device, void **script);
void gf_script_free(void *script);
char *gf_script_tensor(void *script, int buffers, size_t index, char **name, void **out);
char *gf_script_forward(void *script, void *x, int training, void **out);
char *gf_script_new(void **script);
char *gf_script_add_tensor(void *script, const char *name, void *tensor, int buffer);
char *gf_script_add_script(void *script, const char *name, void *child);
char *gf_script_trace(void *script, void *example, uintptr_t forward);
char *gf_script_save(void *script, const char *extra_name, const char *extra, char **bytes, size_t *size);
char *gf_script_graph(void *script, void *example, char **json, void ***constants, size_t *count);

#ifdef __cplusplus
}

#include <ATen/core/Tensor.h>

#include <cstring>

inline at::Tensor &tensor_at(void *handle) { return *static_cast<at::Tensor *>(handle); }

// No exception may cross into Go.
template <class Body>
char *guarded(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const c10::Error &error) {
    return strdup(error.what_without_backtrace());
  } catch (const std::exception &error) {
    return strdup(error.what());
  } catch (...) {
    return strdup("unknown C++ exception");
  }
}
#endif
