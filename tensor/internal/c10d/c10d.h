// LibTorch's collectives between processes. Handles and failures are as in the shim.
#pragma once
#include "../shim/shim.h"

#ifdef __cplusplus
extern "C" {
#endif

char *gf_store_open(const char *host, int port, int listener, const char *prefix, int seconds, void **store);
char *gf_store_add(void *store, const char *key, int64_t amount, int64_t *total);
char *gf_group_new(void *store, int rank, int size, const char *interface, const char *address, int device, void **group);
void gf_group_free(void *group);
int gf_has_nccl(void);
char *gf_group_sum(void *group, void *x);
char *gf_group_gather(void *group, void *own, int64_t size, int everyone, void *all);
char *gf_reducer_new(void *group, void **weights, int count, void **reducer);
void gf_reducer_arm(void *reducer);
char *gf_reducer_finish(void *reducer);
void gf_reducer_free(void *reducer);

#ifdef __cplusplus
}
#endif
