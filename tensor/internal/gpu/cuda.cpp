// The driver of real GPUs.
#ifdef GRIDFACE_CUDA
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>
#include <cuda.h>
#include <dlfcn.h>
#include <torch/version.h>

#include <map>
#include <mutex>

#include "driver.h"
#include "gpu.h"

namespace at::cuda {
void clearCublasWorkspaces();  // its header needs those of cuBLAS, cuSPARSE and cuSOLVER
}

namespace gf::gpu {
namespace {
std::mutex one_capture_at_a_time;

// Capture lasts while a graph is recorded, which needs a stream other than the default one.
struct Capture {
  std::lock_guard<std::mutex> lock{one_capture_at_a_time};
  c10::cuda::CUDAStreamGuard stream;

  explicit Capture(c10::Device device) : stream(stream_for(device)) {}

  // Always the same one, as cuBLAS keeps a workspace for each.
  static c10::cuda::CUDAStream stream_for(c10::Device device) {
    static std::map<c10::DeviceIndex, c10::cuda::CUDAStream> streams;
    return streams.try_emplace(device.index(), c10::cuda::getStreamFromPool(false, device.index())).first->second;
  }

  // Later versions may free that workspace with any one graph, so there no two graphs may share it.
  ~Capture() {
    if (TORCH_VERSION_MINOR > 11) at::cuda::clearCublasWorkspaces();
  }
};

struct CUDAGraph final : Graph {
  at::cuda::CUDAGraph graph;
  std::optional<Capture> capture;

  CUDAGraph(c10::Device device, CUDAGraph *earlier) : capture(device) {
    // Other threads may go on using the GPU.
    graph.capture_begin(earlier ? earlier->graph.pool() : at::cuda::graph_pool_handle(), cudaStreamCaptureModeThreadLocal);
  }

  void end() override {
    {
      const auto release = c10::make_scope_exit([&] { capture.reset(); });
      graph.capture_end();
    }
    replay();
  }

  void replay() override { graph.replay(); }

  ~CUDAGraph() override {
    if (capture) free(guarded([&] { graph.capture_end(); }));
    capture.reset();
    const std::lock_guard lock(one_capture_at_a_time);
    free(guarded([&] {
      graph.reset();
      c10::cuda::CUDACachingAllocator::emptyCache();  // or else the graph's memory would stay set aside
    }));
  }
};

// LibTorch's own library for NVRTC brings in the right NVRTC, and the driver.
template <class... Arguments> int call(const char *name, Arguments... arguments) {
  static void *library = dlopen("libcaffe2_nvrtc.so", RTLD_LAZY);
  TORCH_CHECK(library, "NVRTC cannot be loaded");
  void *function = dlsym(library, name);
  TORCH_CHECK(function, name, " is missing");
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

template <class... Arguments> void must(const char *name, Arguments... arguments) {
  const int status = call(name, arguments...);
  TORCH_CHECK(status == 0, name, " failed with code ", status);
}

std::string machine_code(c10::Device device, const char *source) {
  int major, minor;
  must("cuDeviceGetAttribute", &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, int(device.index()));
  must("cuDeviceGetAttribute", &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, int(device.index()));
  const std::string architecture = c10::str("--gpu-architecture=sm_", major, minor);
  const char *options[] = {architecture.c_str(), "--std=c++17"};
  void *program;
  must("nvrtcCreateProgram", &program, source, "kernels.h", 0, nullptr, nullptr);
  const bool compiled = call("nvrtcCompileProgram", program, 2, options) == 0;
  size_t size;
  must(compiled ? "nvrtcGetCUBINSize" : "nvrtcGetProgramLogSize", program, &size);
  std::string output(size, 0);
  must(compiled ? "nvrtcGetCUBIN" : "nvrtcGetProgramLog", program, output.data());
  must("nvrtcDestroyProgram", &program);
  TORCH_CHECK(compiled, output);
  return output;
}

struct CUDADriver final : Driver {
  struct Module {
    CUcontext context;
    CUmodule code;
    std::map<std::string, CUfunction> kernels;
  };
  std::mutex mutex;
  std::map<c10::DeviceIndex, Module> modules;

  std::unique_ptr<Graph> begin_graph(c10::Device device, Graph *earlier) override {
    return std::make_unique<CUDAGraph>(device, static_cast<CUDAGraph *>(earlier));
  }

  bool has_room(c10::Device device) override {
    const c10::cuda::CUDAGuard guard(device);
    size_t unused, total;
    must("cuMemGetInfo_v2", &unused, &total);
    return int64_t(unused) > c10::cuda::CUDACachingAllocator::getDeviceStats(device.index()).reserved_bytes[0].current;
  }

  void compile(c10::Device device, const char *source) override {
    const std::lock_guard lock(mutex);
    const c10::cuda::CUDAGuard guard(device);
    Module &module = modules[device.index()];
    must("cuDevicePrimaryCtxRetain", &module.context, int(device.index()));
    must("cuCtxSetCurrent", module.context);
    must("cuModuleLoadData", &module.code, machine_code(device, source).data());
  }

  void launch(c10::Device device, const Launch &l) override {
    const std::lock_guard lock(mutex);
    const c10::cuda::CUDAGuard guard(device);
    Module &module = modules.at(device.index());
    must("cuCtxSetCurrent", module.context);  // a new thread has none
    CUfunction &kernel = module.kernels[l.kernel];
    if (!kernel) must("cuModuleGetFunction", &kernel, module.code, l.kernel.c_str());
    const void *arguments[] = {l.arguments};
    must("cuLaunchKernel", kernel, l.grid_width, l.grid_height, 1u, l.block_width, l.block_height, 1u, 0u,
         c10::cuda::getCurrentCUDAStream().stream(), arguments, nullptr);
  }
};

const bool installed = (driver = new CUDADriver);
}  // namespace
}  // namespace gf::gpu
#endif
