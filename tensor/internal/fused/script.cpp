// Gives an imported TorchScript module the same convolutions for inference as the built-in networks have.
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/library.h>

#include "glue.h"

namespace jit = torch::jit;

namespace {
// A graph's constants must be tensors, so a FixedConv travels as the memory of one, and ends with it.
at::Tensor wrap(gf::FixedConv *conv) {
  return at::from_blob(conv, {int64_t(sizeof conv)}, [](void *owned) { delete static_cast<gf::FixedConv *>(owned); }, at::kByte);
}

at::Tensor apply_wrapped(const at::Tensor &x, const at::Tensor &wrapped) { return (*static_cast<gf::FixedConv *>(wrapped.data_ptr()))(x); }

// The size that a constant list gives to both axes, or -1.
int64_t square(jit::Value *value) {
  const auto list = jit::toIValue(value);
  if (!list || !list->isIntList()) return -1;
  const auto sizes = list->toIntVector();
  return !sizes.empty() && sizes.front() == sizes.back() ? sizes.front() : -1;
}

// Replaces a convolution, with the activation that alone uses it. It returns the last node replaced, or null.
jit::Node *replace(jit::Node *node, int arithmetic) {
  const bool traced = node->kind() == jit::aten::_convolution;
  if (!traced && node->kind() != jit::aten::conv2d) return nullptr;
  const auto weight = jit::constant_as<at::Tensor>(node->input(1));
  const auto bias = jit::toIValue(node->input(2));
  const gf_conv conv{square(node->input(3)), square(node->input(4)), jit::constant_as<int64_t>(node->input(traced ? 8 : 6)).value_or(0)};
  const bool transposed = traced && jit::constant_as<bool>(node->input(6)).value_or(true);
  if (!weight || weight->dim() != 4 || !bias || conv.stride < 1 || conv.pad < 0 || conv.groups < 1 || square(node->input(5)) != 1 || transposed) return nullptr;

  jit::Node *last = node;
  at::Tensor slopes;
  bool relu = false;
  if (const auto &uses = node->output()->uses(); uses.size() == 1 && uses[0].offset == 0) {
    jit::Node *next = uses[0].user;
    relu = next->kind() == jit::aten::relu || next->kind() == c10::Symbol::aten("relu_");
    if (next->kind() == jit::aten::prelu) slopes = jit::constant_as<at::Tensor>(next->input(1)).value_or(at::Tensor());
    if (relu || slopes.defined()) last = next;
  }
  jit::Graph &graph = *node->owningGraph();
  jit::WithInsertPoint here(node);
  const at::Tensor fixed = wrap(new gf::FixedConv(*weight, bias->isNone() ? at::Tensor() : bias->toTensor(), slopes, relu, conv, arithmetic));
  last->output()->replaceAllUsesWith(graph.insert(c10::Symbol::fromQualString("gridface::fixed_conv"), {node->input(0), fixed}));
  return last;
}
}  // namespace

TORCH_LIBRARY(gridface, library) { library.def("fixed_conv(Tensor x, Tensor wrapped) -> Tensor", apply_wrapped); }

char *gf_script_fix(void *script, int arithmetic, void **fixed_script, int *convolutions) {
  return guarded([&] {
    jit::Module &module = *static_cast<jit::Module *>(script);
    if (module.hasattr("training")) module.eval();
    jit::Module frozen = jit::freeze(module);  // which folds batch normalisation
    const auto graph = frozen.get_method("forward").graph();
    std::vector<jit::Node *> replaced;
    for (jit::Node *node : graph->nodes()) {
      jit::Node *last = replace(node, arithmetic);
      if (last && last != node) replaced.push_back(last);
      if (last) replaced.push_back(node), ++*convolutions;
    }
    for (jit::Node *node : replaced) node->destroy();
    *fixed_script = new jit::Module(std::move(frozen));
  });
}
