// Gloo carries what is on CPUs, and NCCL what is on GPUs.
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#ifdef USE_C10D_NCCL
#include <c10/cuda/CUDAFunctions.h>

#if __has_include(<torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>)
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using NCCL = c10d::ProcessGroupNCCL;
#else  // LibTorch 2.16
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
using NCCL = c10d::nccl2::ProcessGroupNCCL;
#endif
#endif

#include "c10d.h"

namespace {
using Store = c10::intrusive_ptr<c10d::Store>;
using Work = c10::intrusive_ptr<c10d::Work>;
using Tensors = std::vector<at::Tensor>;

// A process may be long in coming, as when it reads photos. Heartbeats tell that from one that never will.
constexpr std::chrono::hours patience(24);

struct Group {
  c10::intrusive_ptr<c10d::Backend> gloo, nccl;

  Work start_sum(const at::Tensor &x) {
    if (x.is_cuda() && !nccl) return sum_on_host(x);
    Tensors one{x};
    return (x.is_cuda() ? nccl : gloo)->allreduce(one);
  }

  // Not every LibTorch's Gloo takes tensors on a GPU.
  Work sum_on_host(const at::Tensor &x) {
    Tensors one{x.cpu()};
    const Work work = gloo->allreduce(one);
    work->wait();
    x.copy_(one[0]);
    return work;
  }
};

// Reducer sums gradients over the processes, a bucket at a time, as soon as the backward pass has filled one.
class Reducer {
 public:
  Reducer(Group &group, const Tensors &weights) : group(group) {
    constexpr int64_t bucket_values = 2 << 20;
    // Gradients arrive from the last layer to the first.
    for (auto weight = weights.rbegin(); weight != weights.rend(); weight++) {
      if (buckets.empty() || buckets.back().values >= bucket_values) buckets.emplace_back();
      buckets.back().weights.push_back(*weight), buckets.back().values += weight->numel();
      torch::autograd::impl::set_post_acc_grad_hooks(*weight, std::make_unique<Hook>(*this, buckets.size() - 1));
    }
  }

  ~Reducer() {
    for (Bucket &bucket : buckets)
      for (at::Tensor &weight : bucket.weights) torch::autograd::impl::set_post_acc_grad_hooks(weight, nullptr);
  }

  void arm() { armed = true; }

  void finish() {
    while (started < buckets.size()) start_next();
    for (Bucket &bucket : buckets) bucket.work->wait(), bucket.work.reset(), bucket.ready = 0;
    started = 0, armed = false;
  }

 private:
  struct Bucket {
    Tensors weights;
    int64_t values = 0;
    size_t ready = 0;
    Work work;
  };

  struct Hook : torch::autograd::PostAccumulateGradHook {
    Reducer &reducer;
    size_t bucket;
    Hook(Reducer &reducer, size_t bucket) : reducer(reducer), bucket(bucket) {}
    void operator()(const at::Tensor &) override { reducer.arrived(bucket); }
  };

  // Buckets start in their order, which is the same in every process.
  void arrived(size_t bucket) {
    if (!armed) return;
    buckets[bucket].ready++;
    while (started < buckets.size() && buckets[started].ready == buckets[started].weights.size()) start_next();
  }

  // The gradients become views of the bucket.
  void start_next() {
    at::NoGradGuard no_grad;
    Bucket &bucket = buckets[started++];
    const at::Tensor flat = at::empty({bucket.values}, bucket.weights[0].options());
    int64_t offset = 0;
    for (at::Tensor &weight : bucket.weights) {
      at::Tensor view = flat.as_strided(weight.sizes(), weight.strides(), offset);
      weight.grad().defined() ? weight.mutable_grad() = view.copy_(weight.grad()) : view.zero_();
      offset += weight.numel();
    }
    bucket.work = group.start_sum(flat);
  }

  Group &group;
  std::vector<Bucket> buckets;
  size_t started = 0;
  bool armed = false;
};
}  // namespace

char *gf_store_open(const char *host, int port, int listener, const char *prefix, int seconds, void **store) {
  return guarded([&] {
    c10d::TCPStoreOptions options;
    options.port = port, options.isServer = listener >= 0, options.waitWorkers = false, options.timeout = std::chrono::seconds(seconds);
    if (listener >= 0) options.masterListenFd = listener;

    options.useLibUV = false;  // which not every LibTorch has
    *store = new Store(c10::make_intrusive<c10d::PrefixStore>(prefix, c10::make_intrusive<c10d::TCPStore>(host, options)));
  });
}

char *gf_store_add(void *store, const char *key, int64_t amount, int64_t *total) {
  return guarded([&] { *total = (*static_cast<Store *>(store))->add(key, amount); });
}

char *gf_group_new(void *handle, int rank, int size, const char *interface, const char *address, int device, void **out) {
  return guarded([&] {
    using Gloo = c10d::ProcessGroupGloo;
    const Store &store = *static_cast<Store *>(handle);
    store->setTimeout(patience);
    auto group = std::make_unique<Group>();
    auto options = Gloo::Options::create(patience);
    options->devices.push_back(*interface ? Gloo::createDeviceForInterface(interface) : Gloo::createDeviceForHostname(address));
    group->gloo = c10::make_intrusive<Gloo>(c10::make_intrusive<c10d::PrefixStore>("gloo", store), rank, size, options);
#ifdef USE_C10D_NCCL
    if (device >= 0) {
      c10::cuda::set_device(device);
      auto nccl_options = NCCL::Options::create();
      nccl_options->timeout = patience;
      group->nccl = c10::make_intrusive<NCCL>(c10::make_intrusive<c10d::PrefixStore>("nccl", store), rank, size, nccl_options);
      group->nccl->setBoundDeviceId(at::Device(at::kCUDA, device));
    }
#endif
    *out = group.release();
  });
}

void gf_group_free(void *handle) {
  std::unique_ptr<Group> group(static_cast<Group *>(handle));
  if (group->nccl) free(guarded([&] { group->nccl->shutdown(); }));
}

int gf_has_nccl() {
#ifdef USE_C10D_NCCL
  return 1;
#else
  return 0;
#endif
}

char *gf_group_sum(void *group, void *x) {
  return guarded([&] { static_cast<Group *>(group)->start_sum(tensor_at(x))->wait(); });
}

char *gf_group_gather(void *handle, void *own, int64_t size, int everyone, void *all) {
  return guarded([&] {
    c10d::Backend &gloo = *static_cast<Group *>(handle)->gloo;
    Tensors input{at::from_blob(own, {size}, at::kByte)};
    std::vector<Tensors> outputs;
    if (all) outputs.push_back(at::from_blob(all, {gloo.getSize(), size}, at::kByte).unbind());
    (everyone ? gloo.allgather(outputs, input) : gloo.gather(outputs, input))->wait();
  });
}

char *gf_reducer_new(void *group, void **weights, int count, void **reducer) {
  return guarded([&] {
    Tensors all;
    for (int i = 0; i < count; i++) all.push_back(tensor_at(weights[i]));
    *reducer = new Reducer(*static_cast<Group *>(group), all);
  });
}

void gf_reducer_arm(void *reducer) { static_cast<Reducer *>(reducer)->arm(); }

char *gf_reducer_finish(void *reducer) {
  return guarded([&] { static_cast<Reducer *>(reducer)->finish(); });
}

void gf_reducer_free(void *reducer) { delete static_cast<Reducer *>(reducer); }
