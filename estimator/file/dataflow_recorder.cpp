#include "estimator/file/dataflow_recorder.h"

#include <ATen/SequenceNumber.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/function.h>

#include <algorithm>
#include <exception>
#include <span>

#include "ir/archive/private_paths.h"
#include "ir/graph/dtypes.h"
#include "support/torch/values.h"

namespace memcast {
namespace {

TensorShape shape_of(const at::Tensor& tensor) { return {tensor.sizes().vec(), name_of(tensor.scalar_type())}; }

/// A call from the interpreter reports the whole stack, with its own values on top.
template <class Visit>
void for_each_own_tensor(std::span<const c10::IValue> stack, std::size_t count, const Visit& visit) {
  for (const c10::IValue& value : stack.last(std::min(count, stack.size()))) for_each_tensor(value, visit);
}

/// As LayerDrop does, to decide which layers run.
bool draws_on_cpu(const at::RecordFunction& call) {
  const auto& outputs = call.outputs();
  if (outputs.empty() || !outputs.back().isTensor() || !outputs.back().toTensor().is_cpu()) return false;
  const auto name = call.operator_name();
  const auto operation = name ? c10::Dispatcher::singleton().findOp(*name) : std::nullopt;
  return operation && operation->hasTag(at::Tag::nondeterministic_seeded);
}

/// As a stripped copy has them, so that both give the same profile.
Stack stack_of(const SourceTrail& trail, Stacks& stacks) {
  Stack stack;
  for (const SourceLine& line : trail.frames()) {
    std::optional<Frame> frame = frame_at(without_folders(line.file), static_cast<int>(line.line), line.function);
    if (!frame || line.file == "<string>") continue;  // TorchScript's own functions.
    frame->caller = stack;
    stack = stacks.share(*frame);
  }
  return stack;
}

}  // namespace

DataflowRecorder::DataflowRecorder(PhantomDevice& device, const Timeline& timeline)
    : device_(device), timeline_(timeline) {
  device_.watch_operators(this);
}

DataflowRecorder::~DataflowRecorder() { device_.watch_operators(nullptr); }

void DataflowRecorder::begin(const at::RecordFunction& call) {
  const std::string_view name = call.name();
  const Vertex vertex = boost::add_vertex(
      {.name = std::string(name.substr(name.starts_with("aten::") ? 6 : 0)), .stretch = timeline_.marks.size()},
      *graph_);
  spans_.push_back({.first_event = device_.trace().events.size(), .source = locate((*graph_)[vertex], vertex)});
  unfinished_ = {vertex};
  makers_.resize(device_.allocations().size(), vertex);
  for_each_own_tensor(call.inputs(), call.num_inputs(), [&](const at::Tensor& tensor) {
    if (tensor.is_nested()) return;
    unfinished_->inputs.push_back(shape_of(tensor));
    const auto storage = device_.storage_of(tensor);
    if (!storage) return;
    // A tensor that autograd saved comes back as another object, and is known only by its storage.
    const auto known = producers_.find(tensor.unsafeGetTensorImpl());
    const bool is_known = known != producers_.end() && known->second.storage == storage;
    boost::add_edge(is_known ? known->second.vertex : makers_[*storage], vertex, {*storage}, *graph_);
  });
}

void DataflowRecorder::end(const at::RecordFunction& call) {
  const Vertex vertex = spans_.size() - 1;
  spans_.back().end_event = device_.trace().events.size();
  makers_.resize(device_.allocations().size(), vertex);
  if (draws_on_cpu(call)) device_.doubt("a random draw on the CPU has one fixed outcome, and another may take more");
  doubted_.resize(device_.doubts().size(), vertex);
  if (auto why = device_.take_math_attention()) math_attention_[vertex] = std::move(*why);
  if (std::uncaught_exceptions() > 0) return;
  if (unfinished_) (*graph_)[vertex].inputs = std::move(unfinished_->inputs);
  unfinished_.reset();
  for_each_own_tensor(call.outputs(), call.num_outputs(), [&](const at::Tensor& tensor) {
    const auto storage = device_.storage_of(tensor);
    if (!storage) return;
    (*graph_)[vertex].outputs.push_back(shape_of(tensor));
    producers_[tensor.unsafeGetTensorImpl()] = {vertex, *storage};
  });
}

std::shared_ptr<const SourceTrail> DataflowRecorder::locate(Operation& operation, Vertex vertex) {
  if (const auto node = torch::autograd::get_current_node(); node && timeline_.now.phase != Phase::kRecompute) {
    operation.autograd_node = node->name().substr(node->name().rfind(':') + 1);
    const auto after =
        std::ranges::upper_bound(node_sequence_, node->sequence_nr(), {}, &decltype(node_sequence_)::value_type::first);
    const bool is_from_forward = after != node_sequence_.begin() && node->sequence_nr() < at::sequence_number::peek();
    if (is_from_forward) return spans_[std::prev(after)->second].source;
  } else {
    node_sequence_.emplace_back(at::sequence_number::peek(), vertex);
  }
  return std::make_shared<SourceTrail>(SourceTrail::here());
}

std::vector<Vertex> DataflowRecorder::vertices_by_event(const Trace& trace) const {
  std::vector<Vertex> vertices;
  for (Vertex vertex = 1; vertex < spans_.size(); ++vertex) vertices.resize(spans_[vertex].first_event, vertex - 1);
  vertices.resize(trace.events.size(), spans_.size() - 1);
  return vertices;
}

Dataflow DataflowRecorder::finish(const Trace& trace, Stacks& stacks) {
  std::vector<Vertex> vertices = vertices_by_event(trace);
  std::vector<Storage> storages;
  for (std::size_t index = 0; index < trace.events.size(); ++index) {
    const Trace::Event& event = trace.events[index];
    if (event.action == Trace::Action::kAllocate) {
      storages.push_back({event.bytes, device_.allocations()[event.storage].shape, vertices[index]});
    } else if (event.action == Trace::Action::kRelease) {
      Storage& storage = storages[event.storage];
      storage.released_by = vertices[index];
      storage.is_scratch = index < spans_[storage.made_by].end_event;
    }
  }
  std::map<SourceTrail::Key, Stack> known;
  for (const Storage& storage : storages) {
    const SourceTrail& trail = *spans_[storage.made_by].source;
    const auto [stack, is_new] = known.try_emplace(trail.key());
    if (is_new) stack->second = stack_of(trail, stacks);
    (*graph_)[storage.made_by].stack = stack->second;
  }
  return {std::move(graph_),
          std::move(storages),
          std::move(vertices),
          {device_.kernels_run().begin(), device_.kernels_run().end()}};
}

}  // namespace memcast
