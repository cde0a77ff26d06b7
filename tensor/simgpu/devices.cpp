// Simulated GPUs for a CPU build of LibTorch: tensors on cuda:N live in host memory, and their operators run the CPU's
// kernels. Mixing devices is an error, as on real GPUs, and launches and waits are counted.
#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/NativeFunctions.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>
#include <torch/library.h>

#include <map>
#include <mutex>

#include "simgpu.h"

namespace gf::simgpu {
namespace {
using at::Tensor;
constexpr c10::DeviceIndex gpus = 2;
thread_local c10::DeviceIndex current = 0;

struct DeviceAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    const std::shared_ptr<void> memory(c10::alloc_cpu(bytes), c10::free_cpu);
    hold_for_graph(memory);
    const auto release = [](void *kept) { delete static_cast<std::shared_ptr<void> *>(kept); };
    return {memory.get(), new std::shared_ptr(memory), release, {at::kCUDA, current}};
  }
  void copy_data(void *to, const void *from, size_t bytes) const override { default_copy_data(to, from, bytes); }
} device_allocator;

struct PinnedAllocator final : c10::Allocator {
  static inline std::mutex lock;
  static inline std::map<const char *, size_t> blocks;

  c10::DataPtr allocate(size_t bytes) override {
    void *data = c10::alloc_cpu(bytes);
    const std::lock_guard held(lock);
    blocks[static_cast<char *>(data)] = bytes;
    return {data, data, release, at::kCPU};
  }
  static void release(void *data) {
    const std::lock_guard held(lock);
    blocks.erase(static_cast<char *>(data));
    c10::free_cpu(data);
  }
  static bool holds(const void *data) {
    const std::lock_guard held(lock);
    auto block = blocks.upper_bound(static_cast<const char *>(data));
    return block != blocks.begin() && (--block, data < block->first + block->second);
  }
  void copy_data(void *to, const void *from, size_t bytes) const override { default_copy_data(to, from, bytes); }
} pinned_allocator;

// All work is done when it is queued, so streams and events have nothing to do.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return at::kCUDA; }
  c10::DeviceIndex deviceCount() const noexcept override { return gpus; }
  c10::Device getDevice() const override { return {at::kCUDA, current}; }
  void setDevice(c10::Device d) const override {
    TORCH_CHECK(d.index() < gpus, "invalid device ordinal");
    uncheckedSetDevice(d);
  }
  void uncheckedSetDevice(c10::Device d) const noexcept override { current = d.has_index() ? d.index() : current; }
  c10::Device exchangeDevice(c10::Device d) const override {
    const auto previous = getDevice();
    setDevice(d);
    return previous;
  }
  c10::Stream getStream(c10::Device d) const override { return c10::Stream(c10::Stream::DEFAULT, d); }
  c10::Stream getDefaultStream(c10::Device d) const override { return getStream(d); }
  c10::Stream getStreamFromGlobalPool(c10::Device d, bool) const override { return getStream(d); }
  c10::Stream exchangeStream(c10::Stream s) const override { return s; }
  void record(void **, const c10::Stream &, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void *, const c10::Stream &) const override {}
  bool queryEvent(void *) const override { return true; }
  bool queryStream(const c10::Stream &) const override { return true; }
  void synchronizeEvent(void *) const override { wait("an event"); }
  void synchronizeStream(const c10::Stream &) const override { wait("a stream"); }
  void synchronizeDevice(c10::DeviceIndex) const override { wait("the device"); }
};

c10::Storage sharing(const c10::Storage &owner, c10::Device device) {
  c10::DataPtr data(owner.mutable_data(), new c10::Storage(owner), [](void *kept) { delete static_cast<c10::Storage *>(kept); }, device);
  return {c10::Storage::use_byte_size_t(), owner.nbytes(), std::move(data), device.is_cpu() ? c10::GetCPUAllocator() : &device_allocator, true};
}

// The same memory, as a tensor of another device.
Tensor alias_on(c10::Device device, const Tensor &t) {
  auto alias = at::detail::make_tensor<c10::TensorImpl>(sharing(t.storage(), device), c10::DispatchKeySet(device.is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA), t.dtype());
  alias.unsafeGetTensorImpl()->set_sizes_and_strides(t.sizes(), t.strides(), t.storage_offset());
  return alias;
}

// Call runs one operator on host aliases of its arguments.
struct Call {
  std::string name;
  std::optional<c10::Device> device;
  std::vector<std::pair<Tensor, Tensor>> aliases; // on the GPU, on the host
  bool host_operand = false;

  Tensor to_host(const Tensor &t) {
    if (!t.defined()) return t;
    if (!t.is_cuda()) return host_operand |= t.dim() > 0, t;
    TORCH_CHECK(!device || *device == t.device(), name, ": tensors are on both ", *device, " and ", t.device());
    device = t.device();
    for (auto &[known, alias] : aliases)
      if (known.is_same(t)) return alias;
    return aliases.emplace_back(t, alias_on(at::kCPU, t)).second;
  }

  Tensor to_device(const Tensor &t) {
    for (auto &[original, alias] : aliases)
      if (alias.is_same(t)) return original;
    return t.defined() ? alias_on(*device, t) : t;
  }

  template <class Move> static void each(c10::IValue &value, Move move) {
    if (value.isTensor()) {
      value = move(value.toTensor());
    } else if (value.isTensorList() || value.isOptionalTensorList()) {
      auto list = value.toList().copy();
      for (size_t i = 0; i < list.size(); i++)
        if (list.get(i).isTensor()) list.set(i, move(list.get(i).toTensor()));
      value = list;
    }
  }

  // An out= argument may have been resized.
  void write_back() {
    for (auto &[original, alias] : aliases) {
      auto *impl = original.unsafeGetTensorImpl();
      if (alias.storage().data() != original.storage().data()) impl->set_storage_keep_dtype(sharing(alias.storage(), *device));
      if (alias.sizes() != original.sizes() || alias.strides() != original.strides())
        impl->set_sizes_and_strides(alias.sizes(), alias.strides(), alias.storage_offset());
    }
  }
};

bool is_one_of(const std::string &name, std::initializer_list<const char *> names) { return std::ranges::find(names, name) != names.end(); }

std::vector<Tensor> tensors_in(c10::ArrayRef<c10::IValue> values) {
  std::vector<Tensor> found;
  for (c10::IValue value : values) Call::each(value, [&](const Tensor &t) { return found.emplace_back(t); });
  return found;
}

void copy_on_host(const Tensor &to, const Tensor &from) {
  const c10::impl::ExcludeDispatchKeyGuard plain(c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::DispatchKeySet(c10::DispatchKey::Tracer));
  to.copy_(from);
}

// Runs an operator again on the same memory.
void repeat(const c10::OperatorHandle &op, torch::jit::Stack stack, const std::vector<Tensor> &results) {
  const c10::impl::ExcludeDispatchKeyGuard plain(c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
  const std::vector<Tensor> fresh = tensors_in(stack);
  for (size_t i = 0; i < results.size(); i++)
    if (results[i].defined() && !results[i].is_alias_of(fresh[i])) copy_on_host(results[i], fresh[i]);
}

void on_host(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
  Call call{op.schema().name()};
  const size_t argument_count = op.schema().arguments().size(), result_count = op.schema().returns().size();
  for (auto value = stack->end() - argument_count; value != stack->end(); value++) {
    if (value->isDevice() && value->toDevice().is_cuda()) {
      call.device = c10::Device(at::kCUDA, value->toDevice().has_index() ? value->toDevice().index() : current);
      *value = c10::Device(at::kCPU);
    }
    Call::each(*value, [&](const Tensor &t) { return call.to_host(t); });
  }
  const bool takes_host_indices = is_one_of(call.name, {"aten::index", "aten::_index_put_impl_"});
  TORCH_CHECK(!call.host_operand || takes_host_indices, call.name, ": tensors are on both the CPU and a GPU");
  const bool reads_back = is_one_of(call.name, {"aten::_local_scalar_dense", "aten::nonzero", "aten::masked_select", "aten::equal", "aten::_unique2", "aten::_linalg_eigh"});
  if (reads_back || call.host_operand) wait(call.name);

  const torch::jit::Stack arguments(stack->end() - argument_count, stack->end());
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
  const std::vector<Tensor> results = tensors_in(torch::jit::last(*stack, result_count));
  if (call.name != "aten::resize_") launched([=] { repeat(op, arguments, results); });
  call.write_back();
  for (auto value = stack->end() - result_count; value != stack->end(); value++)
    Call::each(*value, [&](const Tensor &t) { return call.to_device(t); });
}

Tensor &copy(Tensor &to, const Tensor &from, bool non_blocking) {
  const Tensor &host = to.is_cuda() ? from : to;
  if (!host.is_cuda() && !(non_blocking && PinnedAllocator::holds(host.data_ptr()))) wait(to.is_cuda() ? "an upload" : "a download");
  const auto work = [target = alias_on(at::kCPU, to), source = alias_on(at::kCPU, from)] { copy_on_host(target, source); };
  work();
  launched(work);
  return to;
}

const c10::DispatchKeySet cuda_keys(c10::DispatchKey::CUDA);

Tensor empty(at::IntArrayRef size, std::optional<at::ScalarType> type, std::optional<at::Layout>, std::optional<at::Device> device, std::optional<bool>, std::optional<at::MemoryFormat> format) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_generic(size, &device_allocator, cuda_keys, c10::dtype_or_default(type), format);
}

Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride, std::optional<at::ScalarType> type, std::optional<at::Layout>, std::optional<at::Device> device, std::optional<bool>) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(size, stride, &device_allocator, cuda_keys, c10::dtype_or_default(type));
}

struct Hooks final : at::CUDAHooksInterface {
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasPrimaryContext(at::DeviceIndex) const override { return true; }
  at::DeviceIndex deviceCount() const override { return gpus; }
  int getNumGPUs() const override { return gpus; }
  at::DeviceIndex getCurrentDevice() const override { return current; }
  at::DeviceIndex current_device() const override { return current; }
  void deviceSynchronize(at::DeviceIndex) const override { wait("the device"); }
  const at::Generator &getDefaultGenerator(at::DeviceIndex) const override { return at::detail::getDefaultCPUGenerator(); }
  bool isPinnedPtr(const void *data) const override { return PinnedAllocator::holds(data); }
  at::Allocator *getPinnedMemoryAllocator() const override { return &pinned_allocator; }
  at::Allocator *getCUDADeviceAllocator() const override { return &device_allocator; }
};

void register_operators() {
  const auto fallback = [] { return torch::CppFunction::makeFromBoxedFunction<&on_host>(); };
  (new torch::Library(torch::Library::IMPL, "_", c10::DispatchKey::CUDA, __FILE__, __LINE__))->fallback(fallback());
  torch::Library &aten = *new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
  aten.impl("empty.memory_format", empty);
  aten.impl("empty_strided", empty_strided);
  aten.impl("copy_", copy);
  aten.impl("view", at::native::view);
  aten.impl("as_strided", at::native::as_strided_tensorimpl);
  aten.impl("_reshape_alias", at::native::_reshape_alias);
  aten.impl("unfold", at::native::unfold);
  // Left alone, these would choose among kernels that a CPU build lacks.
  for (const char *name : {"convolution", "_convolution", "convolution_backward"}) aten.impl(name, fallback());
  // A GPU takes a whole list in about one launch.
  for (const c10::OperatorName &op : c10::Dispatcher::singleton().getAllOpNames())
    if (op.name.starts_with("aten::_foreach_")) aten.impl(c10::toString(op).c_str(), fallback());
}
}  // namespace

void install_devices() {
  TORCH_CHECK(!c10::impl::hasDeviceGuardImpl(at::kCUDA), "simulated GPUs need a LibTorch that is built for CPUs");
  const c10::impl::DeviceGuardImplRegistrar guard(at::kCUDA, new Guard);
  at::CUDAHooksRegistry()->Register("CUDAHooks", [](at::CUDAHooksArgs) { return std::make_unique<Hooks>(); });
  register_operators();
}
}  // namespace gf::simgpu
