#pragma once
#include "../internal/shim/shim.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  int64_t launches, waits, replays;
} gf_counts;

char *gf_simgpu_install(void);
gf_counts gf_simgpu_counts(void);

#ifdef __cplusplus
}

#include <functional>

namespace gf::simgpu {
// devices.cpp
void install_devices();

// driver.cpp
void wait(const std::string &what);
// Counts work that was just done. A graph that is being recorded keeps the way to do it again.
void launched(std::function<void()> repeat);
void hold_for_graph(std::shared_ptr<void> memory);
}  // namespace gf::simgpu
#endif
