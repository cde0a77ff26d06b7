// Fused operators for CPUs. Handles and failures are as in the shim.
#pragma once
#include "../shim/shim.h"

#ifdef __cplusplus
extern "C" {
#endif

// A convolution's output with what follows it. The four tensors of the normalisation, and the slopes, may be NULL.
typedef struct {
  void *x, *weight, *bias, *mean, *variance, *slopes;
  int relu;
} gf_branch;

typedef struct {
  int64_t stride, pad, groups;
} gf_conv;

enum gf_arithmetic { GF_FLOAT32, GF_BF16, GF_INT8 };

// layers.cpp
int gf_use_lanes(int lanes);
char *gf_normalise(gf_branch *branches, int count, int training, double momentum, double epsilon, void **out);
char *gf_max_pool(void *x, int64_t window, int64_t stride, int64_t pad, int ceil, void **out);
int gf_suits_winograd(void *x, void *weight, gf_conv conv);
char *gf_winograd(void *x, void *weight, void **out);
char *gf_warp(void *images, void *matrices, int64_t cells, double origin, double least_divisor, void **out);

// fixed.cpp
char *gf_fixed_new(void *weight, void *bias, void *slopes, int relu, gf_conv conv, int arithmetic, void **fixed);
char *gf_fixed_apply(void *fixed, void *x, void **out);
void gf_fixed_free(void *fixed);

// script.cpp
char *gf_script_fix(void *script, int arithmetic, void **fixed_script, int *convolutions);

#ifdef __cplusplus
}
#endif
