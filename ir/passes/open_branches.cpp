#include "ir/passes/open_branches.h"

#include <torch/csrc/jit/runtime/custom_operator.h>

#include <algorithm>
#include <map>

#include "ir/graph/nodes.h"
#include "ir/graph/side_effects.h"
#include "ir/passes/number_uses.h"

namespace memcast {
namespace {

using torch::jit::Graph;
using torch::jit::Node;
using torch::jit::pop;
using torch::jit::Stack;
using torch::jit::Value;

OpenBranches* branches() { return current_run().branches; }

}  // namespace

struct OpenBranchMarkers {
  static void set_running_read(Stack& stack) {
    const auto read = pop(stack).toOptional<std::int64_t>();
    if (branches() != nullptr) branches()->running_read_ = read;
  }

  static void decide(Stack& stack) {
    const auto passing = pop(stack).toOptional<bool>();
    const std::int64_t branch = pop(stack).toInt();
    if (is_any_made_up(pop(stack))) stack.back() = branches()->decide(branch, passing);
  }

  static void spoil(Stack& stack) {
    if (is_any_made_up(pop(stack))) branches()->spoil(stack.back().toTensor());
    stack.pop_back();
  }

  static bool is_any_made_up(const c10::IValue& reads) {
    return branches() != nullptr && std::ranges::any_of(reads.toListRef(), [](const c10::IValue& read) {
             return branches()->made_up_reads_.contains(read.toInt());
           });
  }
};

namespace {

void register_branch_markers() {
  static const torch::jit::RegisterOperators kMarkers({
      with_side_effects("memcast::set_running_read(int? read) -> ()", OpenBranchMarkers::set_running_read),
      with_side_effects("memcast::decide(bool read, int[] reads, int branch, bool? passing) -> bool",
                        OpenBranchMarkers::decide),
      with_side_effects("memcast::spoil(Tensor made, int[] reads) -> ()", OpenBranchMarkers::spoil),
  });
}

/// The marker's arguments are `subject`, if there is one, and then the constants.
Node* insert_marker(Node& before, const char* name, Value* subject, const std::vector<c10::IValue>& constants) {
  register_branch_markers();
  Graph& graph = *before.owningGraph();
  const torch::jit::WithInsertPoint here(&before);
  std::vector<Value*> inputs(subject != nullptr ? 1 : 0, subject);
  for (const c10::IValue& constant : constants) inputs.push_back(graph.insertConstant(constant));
  return graph.insertNode(graph.create(c10::Symbol::fromQualString(name), inputs, 0));
}

c10::IValue passing_side(const Value& condition) {
  if (raises_if(condition, true)) return false;
  return raises_if(condition, false) ? c10::IValue(true) : c10::IValue();
}

void mark_end(Value& end, const std::vector<std::int64_t>& reads) {
  Node& maker = *end.node();
  Node* marker = nullptr;
  if (end.type()->kind() == c10::TypeKind::BoolType) {
    const auto branch = static_cast<std::int64_t>(end.unique());
    marker = insert_marker(*maker.next(), "memcast::decide", &end, {reads, branch, passing_side(end)});
    end.replaceAllUsesAfterNodeWith(marker, marker->addOutput()->setType(end.type()));
  } else {
    marker = insert_marker(*maker.next(), "memcast::spoil", &end, {reads});
  }
  marker->setSourceRange(maker.sourceRange());
  if (const auto callers = maker.callstack()) marker->setCallStack(*callers);
}

}  // namespace

void mark_open_branches(Graph& graph) {
  std::vector<Node*> reads;
  std::map<std::size_t, std::pair<Value*, std::vector<std::int64_t>>> ends;  // In a fixed order, with their reads.
  for_each_node(*graph.block(), [&](Node& node) {
    const auto reached = reads_number(node) ? ends_of_number(*node.output()) : std::nullopt;
    if (!reached) return;
    for (Value* end : *reached) {
      ends[end->unique()].first = end;
      ends[end->unique()].second.push_back(std::ssize(reads));
    }
    reads.push_back(&node);
  });
  for (const auto& [number, end] : ends) mark_end(*end.first, end.second);
  for (std::int64_t read = 0; Node* node : reads) {
    insert_marker(*node, "memcast::set_running_read", nullptr, {read++});
    insert_marker(*node->next(), "memcast::set_running_read", nullptr, {c10::IValue()});
  }
}

OpenBranches::Visits OpenBranches::visits_so_far() { return branches() != nullptr ? branches()->visits_ : Visits(); }

void OpenBranches::rewind(Visits visits) {
  if (branches() != nullptr) branches()->visits_ = std::move(visits);
}

bool OpenBranches::may_make_up_number() {
  if (running_read_) made_up_reads_.insert(*running_read_);
  return running_read_.has_value();
}

}  // namespace memcast
