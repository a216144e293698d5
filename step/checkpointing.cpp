#include "step/checkpointing.h"

#include <ATen/CPUGeneratorImpl.h>
#include <torch/csrc/autograd/engine.h>
#include <torch/csrc/jit/runtime/custom_operator.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include <functional>
#include <utility>

#include "ir/passes/module_markers.h"
#include "ir/passes/open_branches.h"
#include "ir/passes/outlining.h"
#include "step/scopes.h"
#include "support/patterns.h"
#include "support/torch/values.h"

namespace memcast {
namespace {

using torch::autograd::Engine;
using torch::jit::Stack;

/// A tensor that autograd saves: `pack` takes it, and `unpack` gives it back.
class Hooks final : public torch::autograd::SavedVariableHooks {
 public:
  using Unpack = std::function<at::Tensor()>;
  using Pack = std::function<Unpack(const at::Tensor&)>;

  explicit Hooks(Pack pack) : pack_(std::move(pack)) {}
  void call_pack_hook(const at::Tensor& tensor) override { unpack_ = std::exchange(pack_, nullptr)(tensor); }
  at::Tensor call_unpack_hook() override { return unpack_(); }

 private:
  Pack pack_;
  Unpack unpack_;
};

/// Python's `saved_tensors_hooks`. Autograd asks the default engine for them, so another stands in meanwhile.
class HooksScope {
 public:
  explicit HooksScope(Hooks::Pack pack) : outer_(std::exchange(engine().pack, std::move(pack))) {
    torch::autograd::set_default_engine_stub([]() -> Engine& { return engine(); });
  }
  ~HooksScope() {
    engine().pack = std::move(outer_);
    if (!engine().pack) torch::autograd::set_default_engine_stub(Engine::get_base_engine);
  }
  HooksScope(const HooksScope&) = delete;
  HooksScope& operator=(const HooksScope&) = delete;

 private:
  struct HookedEngine final : Engine {
    std::unique_ptr<torch::autograd::SavedVariableHooks> get_default_saved_variable_hooks() override {
      return std::make_unique<Hooks>(pack);
    }
    Hooks::Pack pack;
  };

  static HookedEngine& engine() {
    static HookedEngine instance;
    return instance;
  }

  Hooks::Pack outer_;
};

/// What decides the way through a call, besides its inputs.
struct Chance {
  at::Generator dice = at::detail::getDefaultCPUGenerator().clone();
  OpenBranches::Visits visits = OpenBranches::visits_so_far();

  void restore() const {
    at::Generator(at::detail::getDefaultCPUGenerator()).set_state(dice.get_state());
    OpenBranches::rewind(visits);
  }
};

/// One checkpointed call. It lives, with its inputs, as long as autograd holds one of its saved tensors.
class Checkpoint : public std::enable_shared_from_this<Checkpoint> {
 public:
  Checkpoint(torch::jit::Code code, std::span<const c10::IValue> inputs) : code_(std::move(code)) {
    // The call may add to a list that it is given.
    for (const c10::IValue& input : inputs) inputs_.push_back(map_tensors(input, std::identity()));
    versions_ = input_versions();
  }

  void run(Stack& stack) {
    const HooksScope forget([this](const at::Tensor& /*tensor*/) -> Hooks::Unpack {
      const auto slot = std::make_shared<at::Tensor>();
      slots_.push_back(slot);
      return [self = shared_from_this(), slot] {
        if (!std::exchange(self->is_recomputed_, true)) self->recompute();
        TORCH_CHECK(slot->defined(), "a checkpointed module saved other tensors when it ran again");
        return std::exchange(*slot, {});
      };
    });
    torch::jit::InterpreterState(code_).run(stack);
  }

 private:
  [[nodiscard]] std::vector<std::int64_t> input_versions() const {
    std::vector<std::int64_t> versions;
    for (const c10::IValue& input : inputs_) {
      for_each_tensor(input, [&](const at::Tensor& tensor) {
        if (tensor.grad_fn()) versions.push_back(tensor._version());
      });
    }
    return versions;
  }

  void recompute() {
    TORCH_CHECK(input_versions() == versions_, "the input of a checkpointed module was changed in place");
    const torch::jit::GraphOptimizerEnabledGuard no_fusion(false);  // This may be another thread.
    const at::AutoGradMode grad_mode(true);
    const AutocastScope autocast(autocast_);
    std::size_t saved = 0;
    const HooksScope collect([&](const at::Tensor& tensor) -> Hooks::Unpack {
      const at::Tensor detached = tensor.variable_data();
      if (const auto slot = slots_.at(saved).lock()) *slot = detached;
      if (++saved == slots_.size()) throw std::runtime_error("all is recomputed");
      return [detached] { return at::Tensor(detached); };
    });
    const int depth = marker_depth();
    const Chance now;
    at_first_.restore();
    try {
      Stack stack = inputs_;
      torch::jit::InterpreterState(code_).run(stack);
    } catch (const std::exception&) {
      if (saved < slots_.size()) throw;
    }
    now.restore();
    leave_markers_until(depth);
  }

  torch::jit::Code code_;
  Stack inputs_;
  Chance at_first_;
  std::vector<std::int64_t> versions_;
  std::optional<c10::ScalarType> autocast_ = AutocastScope::current();
  std::vector<std::weak_ptr<at::Tensor>> slots_;  ///< One for each saved tensor, in order.
  bool is_recomputed_ = false;
};

torch::jit::Operation make_operation(const torch::jit::Node* node) {
  return [code = torch::jit::Code(node->g(c10::attr::Subgraph), "checkpoint")](Stack& stack) {
    std::make_shared<Checkpoint>(code, std::span(stack).last(code.num_inputs()))->run(stack);
  };
}

c10::Symbol checkpoint_operator() {
  static const auto kName = c10::Symbol::fromQualString("memcast::checkpoint");
  static const torch::jit::RegisterOperators kRegistered(
      {torch::jit::Operator(kName, make_operation, c10::AliasAnalysisKind::CONSERVATIVE)});
  return kName;
}

}  // namespace

std::shared_ptr<torch::jit::Graph> with_checkpoints(const DeviceModel& model, std::span<const std::string> patterns) {
  if (patterns.empty()) return model.graph;
  auto graph = model.graph->copy();
  const std::vector<MarkedCall> calls = find_marked_calls(*graph, model.modules);
  require_selection("--checkpoint", patterns, c10::fmap(calls, [](const MarkedCall& call) { return call.path; }));

  std::vector<MarkedCall> outermost;
  for (const MarkedCall& call : calls) {
    const bool is_inside = !outermost.empty() && call.enter->isBefore(outermost.back().leave);
    if (!is_inside && is_selected(patterns, call.path)) outermost.push_back(call);
  }
  for (const MarkedCall& call : outermost) outline(call, checkpoint_operator());
  return graph;
}

}  // namespace memcast
