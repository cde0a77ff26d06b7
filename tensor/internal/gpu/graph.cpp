#include "driver.h"
#include "gpu.h"

using gf::gpu::driver;
using gf::gpu::Graph;

int gf_gpu_has_driver() { return driver != nullptr; }

char *gf_gpu_has_room(int device, int *has_room) {
  return guarded([&] { *has_room = driver->has_room(at::Device(at::kCUDA, device)); });
}

char *gf_graph_begin(int device, void *earlier, void **graph) {
  return guarded([&] { *graph = driver->begin_graph(at::Device(at::kCUDA, device), static_cast<Graph *>(earlier)).release(); });
}

char *gf_graph_end(void *graph) {
  return guarded([&] { static_cast<Graph *>(graph)->end(); });
}

char *gf_graph_replay(void *graph) {
  return guarded([&] { static_cast<Graph *>(graph)->replay(); });
}

void gf_graph_free(void *graph) { delete static_cast<Graph *>(graph); }
