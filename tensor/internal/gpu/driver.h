// What graphs and kernels need of a GPU. cuda.cpp provides it for real ones, and package simgpu for simulated ones.
#pragma once
#include <c10/core/Device.h>

#include <memory>
#include <string>

namespace gf::gpu {
// Graph holds the work that one thread, and the autograd engine for it, queued between begin and end.
struct Graph {
  virtual ~Graph() = default;
  // The work is done once, as if it had not been recorded.
  virtual void end() = 0;
  virtual void replay() = 0;
};

struct Launch {
  std::string kernel;
  unsigned grid_width, grid_height, block_width, block_height;
  const void *arguments;  // one struct of kernels.h
  size_t size;
};

struct Driver {
  // A graph may reuse the memory of an earlier one that is always replayed before it.
  virtual std::unique_ptr<Graph> begin_graph(c10::Device device, Graph *earlier) = 0;
  // Whether as much memory as is in use could be set aside again, for a graph.
  virtual bool has_room(c10::Device device) = 0;
  virtual void compile(c10::Device device, const char *source) = 0;
  virtual void launch(c10::Device device, const Launch &launch) = 0;
};

// Null in a build without CUDA's headers.
inline Driver *driver = nullptr;
}  // namespace gf::gpu
