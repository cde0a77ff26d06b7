// TorchScript: loading, running, tracing and saving modules, and listing their graphs.
#include <c10/util/ScopeExit.h>
#include <torch/csrc/jit/frontend/schema_matching.h>
#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/csrc/jit/passes/remove_mutation.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/runtime/interpreter.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iomanip>
#include <sstream>

#include "shim.h"

extern "C" void *gfForward(uintptr_t forward, void *input);

namespace jit = torch::jit;

namespace {
jit::Module &script_at(void *handle) { return *static_cast<jit::Module *>(handle); }

jit::Module new_module(const std::string &type, std::shared_ptr<jit::CompilationUnit> unit) {
  jit::Module module(c10::QualifiedName("__torch__.gridface." + type), std::move(unit), true);
  module.register_attribute("training", c10::BoolType::get(), false);
  return module;
}

// Walks a dotted name down from root, making modules on the way, and leaves its last part in name.
jit::Module parent_of(jit::Module module, std::string &name) {
  for (size_t dot; (dot = name.find('.')) != std::string::npos; name.erase(0, dot + 1)) {
    std::string part = name.substr(0, dot);
    if (!module.hasattr(part)) module.register_module(part, new_module("Part", module._ivalue()->compilation_unit()));
    module = module.attr(part).toModule();
  }
  return module;
}

// Records one call instead of the operators that it runs, which would fix the batch size.
void record_call(jit::Module &module, const at::Tensor &input, const at::Tensor &output) {
  auto &graph = *jit::tracer::getTracingState()->graph;
  std::vector<jit::NamedValue> arguments{jit::tracer::getValueTrace(module._ivalue()), jit::tracer::getValueTrace(input)};
  auto schema = jit::matchSchema(module.get_method("forward").function().getSchema(), {}, graph, arguments, {});
  jit::tracer::setValueTrace(output, graph.insertMethodCall("forward", schema));
}

void write_ids(std::ostream &json, c10::ArrayRef<jit::Value *> values) {
  json << '[';
  for (size_t i = 0; i < values.size(); i++) json << (i ? "," : "") << values[i]->unique();
  json << ']';
}

// Writes a value as it was on the example: a tensor's shape and type, or a constant's numbers.
void write_value(std::ostream &json, const c10::IValue &value) {
  if (value.isTensor() && value.toTensor().defined()) {
    json << ",\"shape\":" << value.toTensor().sizes() << ",\"dtype\":" << int(value.toTensor().scalar_type());
  } else if (value.isIntList()) {
    json << ",\"ints\":" << c10::IntArrayRef(value.toIntVector());
  } else if (value.isInt() || value.isBool()) {
    json << ",\"ints\":[" << (value.isInt() ? value.toInt() : value.toBool()) << ']';
  } else if (value.isDouble()) {
    json << ",\"float\":\"" << std::setprecision(17) << value.toDouble() << '"';
  }
}
}  // namespace

char *gf_script_load(const char *bytes, size_t size, int device, void **script) {
  return guarded([&] {
    std::istringstream stream(std::string(bytes, size));
    *script = new jit::Module(jit::load(stream, device < 0 ? at::Device(at::kCPU) : at::Device(at::kCUDA, device)));
  });
}

void gf_script_free(void *script) { delete static_cast<jit::Module *>(script); }

char *gf_script_tensor(void *script, int buffers, size_t index, char **name, void **out) {
  auto find = [&](const auto &slots) {
    for (const auto &slot : slots) {
      if (index--) continue;
      *name = strdup(slot.name.c_str());
      *out = new at::Tensor(slot.value);
      return;
    }
  };
  return guarded([&] { buffers ? find(script_at(script).named_buffers()) : find(script_at(script).named_parameters()); });
}

char *gf_script_forward(void *script, void *x, int training, void **out) {
  return guarded([&] {
    jit::Module &module = script_at(script);
    // The optimiser changes a graph after its first runs, so that a resumed run would differ from an unbroken one.
    jit::GraphOptimizerEnabledGuard unoptimised(false);
    if (module.hasattr("training")) module.train(training);
    c10::IValue result;
    {
      auto resume = jit::tracer::isTracing() ? jit::tracer::pauseTracing() : [] {};
      auto resumer = c10::make_scope_exit(resume);
      result = module.forward({tensor_at(x)});
    }
    TORCH_CHECK(result.isTensor(), "the module returns ", result.tagKind(), ", not one tensor");
    if (jit::tracer::isTracing()) record_call(module, tensor_at(x), result.toTensor());
    *out = new at::Tensor(result.toTensor());
  });
}

char *gf_script_new(void **script) {
  return guarded([&] { *script = new jit::Module(new_module("Model", std::make_shared<jit::CompilationUnit>())); });
}

char *gf_script_add_tensor(void *script, const char *dotted, void *tensor, int buffer) {
  return guarded([&] {
    std::string name = dotted;
    jit::Module parent = parent_of(script_at(script), name);
    buffer ? parent.register_buffer(name, tensor_at(tensor)) : parent.register_parameter(name, tensor_at(tensor), false);
  });
}

char *gf_script_add_script(void *script, const char *dotted, void *child) {
  return guarded([&] {
    std::string name = dotted;
    jit::Module parent = parent_of(script_at(script), name);
    parent.register_module(name, script_at(child));
  });
}

char *gf_script_trace(void *script, void *example, uintptr_t forward) {
  return guarded([&] {
    jit::Module &module = script_at(script);
    auto run = [&](jit::Stack inputs) -> jit::Stack {
      void *output = gfForward(forward, new at::Tensor(inputs[0].toTensor()));
      TORCH_CHECK(output, "the traced function failed");
      return {tensor_at(output)};
    };
    auto unnamed = [](const at::Tensor &) { return std::string(); };
    auto graph = jit::tracer::trace({tensor_at(example)}, run, unnamed, true, false, &module, {"faces"}).first->graph;
    auto name = c10::QualifiedName(*module.type()->name(), "forward");
    module.type()->addMethod(module._ivalue()->compilation_unit()->create_function(name, graph));
  });
}

char *gf_script_save(void *script, const char *extra_name, const char *extra, char **bytes, size_t *size) {
  return guarded([&] {
    std::ostringstream stream;
    script_at(script).save(stream, {{extra_name, extra}});
    auto saved = stream.view();
    *size = saved.size();
    *bytes = static_cast<char *>(malloc(*size));
    TORCH_CHECK(*bytes, "out of memory");
    memcpy(*bytes, saved.data(), *size);
  });
}

char *gf_script_graph(void *script, void *example, char **text, void ***constants, size_t *count) {
  return guarded([&] {
    jit::Module frozen = jit::freeze(script_at(script));
    auto graph = frozen.get_method("forward").graph()->copy();
    jit::RemoveTensorMutation(graph);

    // One run that returns every value gives their shapes.
    jit::Value *result = graph->outputs()[0];
    graph->eraseOutput(0);
    for (jit::Node *node : graph->nodes())
      for (jit::Value *value : node->outputs()) graph->registerOutput(value);
    jit::Stack values{frozen._ivalue(), tensor_at(example)};
    jit::InterpreterState(jit::Code(graph, "shapes")).run(values);

    std::ostringstream json;
    std::vector<at::Tensor> tensors;
    json << "{\"input\":" << graph->inputs()[1]->unique() << ",\"output\":" << result->unique() << ",\"nodes\":[";
    size_t next = 0;
    for (jit::Node *node : graph->nodes()) {
      json << (node == *graph->nodes().begin() ? "" : ",") << "{\"op\":\"" << node->kind().toQualString() << "\",\"inputs\":";
      write_ids(json, node->inputs());
      json << ",\"outputs\":";
      write_ids(json, node->outputs());
      if (node->outputs().size() == 1) {
        const c10::IValue &value = values[next];
        write_value(json, value);
        if (node->kind() == c10::prim::Constant && value.isTensor() && value.toTensor().defined()) {
          json << ",\"constant\":" << tensors.size();
          tensors.push_back(value.toTensor());
        }
      }
      next += node->outputs().size();
      json << '}';
    }
    json << "]}";

    *text = strdup(json.str().c_str());
    *constants = static_cast<void **>(calloc(tensors.size() + 1, sizeof(void *)));
    *count = tensors.size();
    for (size_t i = 0; i < tensors.size(); i++) (*constants)[i] = new at::Tensor(tensors[i]);
  });
}
