// Operators on whole lists of weights, each of which a GPU takes in about one launch.
#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include "shim.h"

namespace {
using Tensors = std::vector<at::Tensor>;

Tensors tensors_at(void **handles, int count) {
  Tensors all;
  for (int i = 0; i < count; i++) all.push_back(tensor_at(handles[i]));
  return all;
}

// Kernels for lists walk raw memory, so the layouts must agree. The stride of an axis of size 1 says nothing.
at::Tensor laid_out_like(const at::Tensor &weight, const at::Tensor &gradient) {
  if (gradient.strides() == weight.strides()) return gradient;
  for (int64_t axis = 0; axis < weight.dim(); axis++)
    if (weight.size(axis) > 1 && gradient.stride(axis) != weight.stride(axis)) return at::empty_like(weight).copy_(gradient);
  return gradient.as_strided(weight.sizes(), weight.strides());
}

at::Tensor take_gradient(at::Tensor &weight) {
  const at::Tensor gradient = std::exchange(weight.mutable_grad(), at::Tensor());
  return gradient.defined() ? laid_out_like(weight, gradient) : gradient;
}

at::Tensor joint_norm(const Tensors &all) { return at::stack(at::_foreach_norm(all)).norm(); }

// The weights that have a gradient, each with it and with its optimiser state. The gradients are taken away.
struct Update {
  Tensors weights, gradients, first, second;

  Update(void **all, void **first_state, void **second_state, int count) {
    for (int i = 0; i < count; i++) {
      const at::Tensor gradient = take_gradient(tensor_at(all[i]));
      if (!gradient.defined()) continue;
      weights.push_back(tensor_at(all[i]));
      gradients.push_back(gradient);
      first.push_back(tensor_at(first_state[i]));
      if (second_state) second.push_back(tensor_at(second_state[i]));
    }
  }
};
}  // namespace

char *gf_take_gradients(void **weights, int count, void **gradients) {
  return guarded([&] {
    at::NoGradGuard no_grad;
    for (int i = 0; i < count; i++) {
      const at::Tensor gradient = take_gradient(tensor_at(weights[i]));
      if (gradient.defined()) gradients[i] = new at::Tensor(gradient);
    }
  });
}

char *gf_set_gradients(void **weights, void **gradients, int count) {
  return guarded([&] {
    for (int i = 0; i < count; i++) {
      at::Tensor &weight = tensor_at(weights[i]);
      TORCH_CHECK(!gradients[i] || tensor_at(gradients[i]).sizes() == weight.sizes(), "a gradient's shape differs from its weight's");
      weight.mutable_grad() = gradients[i] ? tensor_at(gradients[i]) : at::Tensor();
    }
  });
}

char *gf_scale_all(void **targets, int count, double factor) {
  return guarded([&] { at::_foreach_mul_(tensors_at(targets, count), factor); });
}

char *gf_add_all(void **targets, void **sources, int count, double factor) {
  return guarded([&] { at::_foreach_add_(tensors_at(targets, count), tensors_at(sources, count), factor); });
}

char *gf_joint_norm(void **tensors, int count, void **norm) {
  return guarded([&] { *norm = new at::Tensor(joint_norm(tensors_at(tensors, count))); });
}

char *gf_clip_norm(void **gradients, int count, double limit) {
  return guarded([&] {
    const Tensors all = tensors_at(gradients, count);
    at::_foreach_mul_(all, (limit / (joint_norm(all) + 1e-6)).clamp_max(1));
  });
}

char *gf_sgd(void **weights, void **velocities, int count, gf_update u) {
  return guarded([&] {
    at::NoGradGuard no_grad;
    Update all(weights, velocities, nullptr, count);
    if (all.weights.empty()) return;
    if (u.momentum == 0) all.first.clear();
    at::_fused_sgd_(all.weights, all.gradients, all.first, u.decay, u.momentum, u.rate, 0, false, false, false);
  });
}

char *gf_adamw(void **weights, void **means, void **squares, int count, gf_update u) {
  return guarded([&] {
    at::NoGradGuard no_grad;
    Update all(weights, means, squares, count);
    if (all.weights.empty()) return;
    Tensors steps(all.weights.size(), at::full({}, double(u.step), all.weights[0].options().dtype(at::kFloat)));
    at::_fused_adamw_(all.weights, all.gradients, all.first, all.second, {}, steps, u.rate, u.momentum, 0.999, u.decay,
                      1e-8, false, false);
  });
}
