#include "ir/graph/model_guard.h"

#include <c10/core/CPUAllocator.h>
#include <fmt/format.h>
#include <torch/csrc/jit/runtime/operator.h>

#include <mutex>
#include <utility>

namespace memcast {
namespace {

using torch::jit::Operation;
using torch::jit::Stack;

ModelGuard* current_guard() { return current_run().guard; }

/// Within a guard, TorchScript then runs `instead` for each overload of the operator.
void divert(const char* name, const std::function<void(Stack&)>& instead) {
  const auto overloads = torch::jit::getAllOperatorsFor(c10::Symbol::fromQualString(name));
  for (const auto& overload : std::vector(overloads)) {
    const Operation diverted = [instead, usual = overload->getOperation()](Stack& stack) mutable {
      if (current_guard() != nullptr) {
        instead(stack);
      } else {
        usual(stack);
      }
    };
    torch::jit::deregisterOperator(overload->schema());
    torch::jit::registerOperator(
        torch::jit::Operator(c10::toString(overload->schema()), diverted, c10::AliasAnalysisKind::FROM_SCHEMA));
  }
}

}  // namespace

/// Refuses a huge tensor at once. The watchdog would first let it be filled.
class ModelGuard::CappedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    if (current_guard() != nullptr && std::cmp_greater(bytes, current_guard()->limits_.host_memory)) {
      current_guard()->refuse(
          current_guard()->limits_.breach(&Limits::host_memory, "a tensor on the CPU takes more host memory than"));
    }
    return c10::GetDefaultCPUAllocator()->allocate(bytes);
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return c10::GetDefaultCPUAllocator()->raw_deleter(); }
  void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }
};

ModelGuard::ModelGuard(const Limits& limits, Limits::Limit seconds)
    : limits_(limits), usual_allocator_(c10::GetCPUAllocator()), watchdog_(limits, seconds) {
  static std::once_flag guarded;
  std::call_once(guarded, guard_operators);
  static CappedAllocator allocator;  // Storages keep a pointer to it.
  c10::SetCPUAllocator(&allocator);
}

ModelGuard::~ModelGuard() { c10::SetCPUAllocator(usual_allocator_); }

// These are all of LibTorch's operators that reach a file or standard output, apart from `print`.
void ModelGuard::guard_operators() {
  for (const char* name : {"aten::save", "aten::from_file"}) {
    divert(name, [name](Stack& /*stack*/) {
      current_guard()->refuse(BadInput(fmt::format("the model calls {}, and may not read or write files", name),
                                       "Export it without that call."));
    });
  }
  divert("aten::_print", [](Stack& stack) { stack.pop_back(); });
}

void ModelGuard::start_pass() {
  if (current_guard() != nullptr) current_guard()->iterations_ = 0;
}

void ModelGuard::count_iteration() {
  if (current_guard() != nullptr && current_guard()->iterations_++ >= current_guard()->limits_.iterations) {
    current_guard()->refuse(
        current_guard()->limits_.breach(&Limits::iterations, "loops run more iterations in a step than"));
  }
}

void ModelGuard::count_depth(int change) {
  if (current_guard() == nullptr) return;
  current_guard()->depth_ += change;
  if (current_guard()->depth_ > current_guard()->limits_.depth) {
    current_guard()->refuse(current_guard()->limits_.breach(&Limits::depth, "module calls are nested deeper than"));
  }
}

void ModelGuard::rethrow_refusal(const std::string& where) const {
  std::visit(
      [&]<class Refusal>(const Refusal& refusal) {
        if constexpr (std::derived_from<Refusal, Error>) {
          throw Refusal(fmt::format("{}: {}", where, refusal.what()), refusal.next_step());
        }
      },
      refusal_);
}

}  // namespace memcast
