// CUDA graphs, and fused operators for GPUs. Handles and failures are as in the shim.
#pragma once
#include "../fused/fused.h"

#ifdef __cplusplus
extern "C" {
#endif

// graph.cpp
int gf_gpu_has_driver(void);
char *gf_gpu_has_room(int device, int *has_room);
char *gf_graph_begin(int device, void *earlier, void **graph);
char *gf_graph_end(void *graph);
char *gf_graph_replay(void *graph);
void gf_graph_free(void *graph);

// layers.cpp
char *gf_gpu_compile(int device, const char *source);
char *gf_gpu_normalise(gf_branch *branches, int count, int training, double momentum, double epsilon, void **out);
char *gf_gpu_max_pool(void *x, int64_t window, int64_t stride, int64_t pad, int ceil, void **out);

#ifdef __cplusplus
}
#endif
