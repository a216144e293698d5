#include "script/recorder/operators.h"

#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <c10/util/SmallVector.h>

#include "script/recorder/attention.h"
#include "script/recorder/journal.h"
#include "script/recorder/phases.h"
#include "script/recorder/shapes.h"
#include "script/recorder/values/observed_call.h"
#include "support/torch/autograd_nodes.h"
#include "support/torch/values.h"

namespace memcast {
namespace {

using torch::autograd::Node;

/// The outermost operator of a thread.
struct Running {
  int depth = 0;
  int module_calls = 0;
  std::string_view name;
  bool is_before_list = false;
  bool is_for_list = false;
  bool reads_host = false;
  bool is_logged = false;
  bool has_allocated = false;
};

thread_local Running running;

/// The autograd engine, the profiler and custom functions report their work too, under other names.
bool is_operator(std::string_view name) {
  return name.starts_with("aten::") || (name.find("::") != std::string_view::npos && !name.starts_with("autograd::") &&
                                        !name.starts_with("profiler::"));
}

bool is_in_backward() { return torch::autograd::get_current_node() != nullptr; }

/// Autograd's own thread has none, unless it recomputes a module.
bool has_python_stack() { return running.module_calls > 0 || !is_in_backward(); }

void log_operator(std::span<const std::int64_t> storages) {
  const std::int64_t name = journal().log.text(running.name.substr(running.name.starts_with("aten::") ? 6 : 0));
  journal().log.write(Entry::kOperator, {name, is_in_backward() ? 1 : 0, running.reads_host ? 1 : 0}, storages);
  journal().pace.on_operator(name);
  running.is_logged = true;
}

/// A DTensor has no storage of its own. The operators that it calls on its shard do the work.
bool is_on_wrappers(const at::RecordFunction& call) {
  bool has_wrapper = false;
  for (const c10::IValue& input : inputs_of(call)) {
    for_each_tensor(input, [&](const at::Tensor& tensor) {
      has_wrapper = has_wrapper || tensor.key_set().has(c10::DispatchKey::Python);
    });
  }
  return has_wrapper;
}

/// An operator that is passed over gets a context.
std::unique_ptr<at::ObserverContext> begin_operator(const at::RecordFunction& call) {
  struct PassedOver : at::ObserverContext {};
  if (!is_operator(call.name())) return nullptr;
  if (running.depth == 0 && is_on_wrappers(call)) return std::make_unique<PassedOver>();
  if (running.depth > 0 && running.is_logged && journal().is_active) note_math_attention(call);
  if (running.depth++ > 0 || !journal().is_active) return nullptr;
  running = {1, running.module_calls, call.name(), running.is_before_list};
  running.is_for_list = std::exchange(running.is_before_list, running.name == "aten::resolve_neg");
  log_new_shapes(inputs_of(call), has_python_stack());
  c10::SmallVector<std::int64_t, 8> storages;
  std::unique_lock lock(journal().mutex);
  for (const c10::IValue& input : inputs_of(call)) {
    for_each_tensor(input, [&](const at::Tensor& tensor) {
      if (const auto storage = storage_within(tensor)) storages.push_back(*storage);
      if (running.name == "aten::item" && tensor.scalar_type() == at::kLong) ++journal().whole_reads;
      running.reads_host = running.reads_host || tensor.key_set().has_backend(c10::BackendComponent::CPUBit);
    });
  }
  lock.unlock();
  note_operator_on(running.name, {storages.data(), storages.size()});
  if (storages.empty()) return nullptr;
  lock.lock();
  log_operator({storages.data(), storages.size()});
  return nullptr;
}

/// Libraries make empty tensors of one dimension for their own ends.
void count_empty_result(const at::RecordFunction& call) {
  if (call.outputs().empty() || !call.outputs().back().isTensor()) return;
  const at::Tensor& result = call.outputs().back().toTensor();
  if (result.is_cuda() && !result.key_set().has(c10::DispatchKey::Python) && result.dim() > 1 && result.numel() == 0)
    locked([](LogWriter& /*log*/) { ++journal().empty_results; });
}

void end_operator(const at::RecordFunction& call, at::ObserverContext* context) {
  if (!is_operator(call.name()) || context != nullptr) return;
  const bool is_outermost = --running.depth == 0;
  if (!journal().is_active) return;
  // What an operator makes for itself, as autocast's copies or a loss's softmax, gets its shape from the inner ones.
  if (!is_outermost && running.has_allocated) log_new_shapes(outputs_of(call), false);
  if (!is_outermost) return;
  count_empty_result(call);
  // An operator without results may have raised in Python, which must then not be called.
  const bool has_stack = !call.outputs().empty() && has_python_stack();
  if (!running.has_allocated) log_new_shapes(outputs_of(call), has_stack);
  if (!std::exchange(running.is_logged, false)) return;
  const std::int64_t stack = has_stack && running.has_allocated ? journal().stack() : -1;
  const std::scoped_lock lock(journal().mutex);
  log_results(outputs_of(call));
  journal().log.write(Entry::kReturn, {stack, static_cast<std::int64_t>(at::RecordFunction::currentThreadId()),
                                       static_cast<std::int64_t>(at::sequence_number::peek())});
}

std::int64_t thread_of(const Node& node) { return static_cast<std::int64_t>(node.thread_id()); }
std::int64_t number_of(const Node& node) {
  return is_accumulator(node) ? -1 : static_cast<std::int64_t>(node.sequence_nr());
}

std::unique_ptr<at::ObserverContext> begin_node(const at::RecordFunction& call) {
  const auto node = torch::autograd::get_current_node();
  if (!node || !journal().is_active) return nullptr;
  const std::string_view name = call.name();
  const std::scoped_lock lock(journal().mutex);
  LogWriter& log = journal().log;
  journal().write_time();
  log.write(Entry::kNode, {log.text(name.substr(name.rfind(':') + 1)), thread_of(*node), number_of(*node)});
  for (const torch::autograd::Edge& edge : node->next_edges()) {
    if (!edge.is_valid()) continue;
    const Node& receiver = *edge.function;
    // Accumulators have no number, so their addresses tell them apart.
    const std::int64_t input = is_accumulator(receiver) ? std::bit_cast<std::int64_t>(&receiver) : edge.input_nr;
    log.write(Entry::kPassesBack, {thread_of(receiver), number_of(receiver), input,
                                   leads_to_parameter(receiver) ? 1 : 0, gradient_bytes(edge)});
  }
  return nullptr;
}

void end_node(const at::RecordFunction& /*call*/, at::ObserverContext* /*context*/) {
  const auto node = torch::autograd::get_current_node();
  if (!node || !is_accumulator(*node) || !journal().is_active) return;
  const at::Tensor& parameter = static_cast<const torch::autograd::AccumulateGrad&>(*node).variable;
  const std::scoped_lock lock(journal().mutex);
  const auto gradient = journal().storage_of(*parameter.grad().unsafeGetTensorImpl());
  const auto owner = journal().storage_of(*parameter.unsafeGetTensorImpl());
  if (!gradient || !owner) return;
  journal().log.write(Entry::kAccumulated, {*gradient, *owner});
  journal().note_role_of(*gradient);
  note_gradient(*gradient, *owner);
}

}  // namespace

void watch_operators() {
  at::addGlobalCallback(at::RecordFunctionCallback(begin_operator, end_operator)
                            .needsInputs(true)
                            .needsOutputs(true)
                            .scopes({at::RecordScope::FUNCTION}));
  at::addGlobalCallback(at::RecordFunctionCallback(begin_node, end_node).scopes({at::RecordScope::BACKWARD_FUNCTION}));
}

void note_allocation_by_operator() {
  if (running.depth == 0) return;
  if (!running.is_logged) log_operator({});
  running.has_allocated = true;
}

bool is_copying_for_list() { return running.depth > 0 && running.is_for_list; }

bool is_in_own_operator() { return running.depth > 0 && running.name.starts_with("aten::"); }

bool is_within_model() { return running.module_calls > 0 || is_in_backward(); }

void count_module_calls(int change) { running.module_calls += change; }

}  // namespace memcast
