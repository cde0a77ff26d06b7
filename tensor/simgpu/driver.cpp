// Graphs and kernels for simulated GPUs, and the counts.
#include "../internal/gpu/driver.h"

#include <atomic>
#include <map>

#include "../internal/gpu/kernels.h"
#include "simgpu.h"

namespace gf::simgpu {
namespace {
using namespace gf::gpu;

std::atomic<int64_t> launches, waits, replays;

// RecordedGraph repeats its operators on the same memory, so what it wrongly took for constant goes stale as on a GPU.
struct RecordedGraph final : Graph {
  static inline RecordedGraph *open = nullptr;
  std::vector<std::function<void()>> work;
  std::vector<std::shared_ptr<void>> memory;

  RecordedGraph() { open = this; }
  ~RecordedGraph() override { end(); }

  void end() override {
    if (open == this) open = nullptr;
  }

  void replay() override {
    launches++;
    replays++;
    for (auto &repeat : work) repeat();
  }
};

template <class Arguments, void (*kernel)(const Arguments &, const Thread &)> void run(const Launch &l) {
  TORCH_CHECK(l.size == sizeof(Arguments) && l.block_width * l.block_height <= block_threads && l.grid_height < 65536, l.kernel, ": invalid launch");
  const auto work = [l, arguments = *static_cast<const Arguments *>(l.arguments)] {
    Thread t{.width = int(l.block_width), .height = int(l.block_height), .grid_height = int(l.grid_height)};
    for (t.block_y = 0; t.block_y < t.grid_height; t.block_y++)
      for (t.block_x = 0; t.block_x < int(l.grid_width); t.block_x++)
        for (t.y = 0; t.y < t.height; t.y++)
          for (t.x = 0; t.x < t.width; t.x++) kernel(arguments, t);
  };
  work();
  launched(work);
}

struct SimulatedDriver final : Driver {
  std::unique_ptr<Graph> begin_graph(c10::Device, Graph *) override { return std::make_unique<RecordedGraph>(); }
  bool has_room(c10::Device) override { return true; }
  void compile(c10::Device, const char *) override {}

  void launch(c10::Device, const Launch &l) override {
#define ENTRY(name, Arguments) {#name "_float32", run<Arguments, name<false>>}, {#name "_bf16", run<Arguments, name<true>>},
    static const std::map<std::string, void (*)(const Launch &)> kernels{GF_GPU_KERNELS(ENTRY)};
    kernels.at(l.kernel)(l);
  }
};
}  // namespace

void wait(const std::string &what) {
  TORCH_CHECK(!RecordedGraph::open, "a graph cannot wait for ", what);
  waits++;
}

void launched(std::function<void()> repeat) {
  launches++;
  if (RecordedGraph::open) RecordedGraph::open->work.push_back(std::move(repeat));
}

void hold_for_graph(std::shared_ptr<void> memory) {
  if (RecordedGraph::open) RecordedGraph::open->memory.push_back(std::move(memory));
}
}  // namespace gf::simgpu

using namespace gf::simgpu;

char *gf_simgpu_install() {
  return guarded([] {
    install_devices();
    gf::gpu::driver = new SimulatedDriver;
  });
}

gf_counts gf_simgpu_counts() { return {launches, waits, replays}; }
