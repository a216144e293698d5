#include "snapshot/phases.h"

#include <map>

namespace memcast {
namespace {

using Phases = std::vector<std::optional<Phase>>;

/// A line that calls the model again and again with no backward pass between is evaluating it.
void find_evaluations(std::span<const Snapshot::Event> events, const std::vector<Origin>& origins, Phases& phases) {
  constexpr int kMostTrainingCalls = 2;
  for (std::size_t start = 0, end = 0; start < events.size(); start = end + 1) {
    std::map<Stack, int> counts;
    std::optional<Stack> call;
    for (end = start; end < events.size() && phases[end] != Phase::kBackward; ++end) {
      const Origin& origin = origins[events[end].stack];
      if (call && ends_call(events[end], origin, *call)) call.reset();
      if (!call && phases[end] && origin.model_call) ++counts[*(call = origin.model_call)];
    }
    for (std::size_t index = start; index < end; ++index) {
      const auto& from = origins[events[index].stack].model_call;
      if (phases[index] && from && counts[*from] > kMostTrainingCalls) phases[index] = Phase::kEvaluation;
    }
  }
}

}  // namespace

bool ends_call(const Snapshot::Event& event, const Origin& origin, Stack call) {
  const bool has_own_stack = event.action == Snapshot::Action::kAllocate || origin.stack;
  return has_own_stack && event.action <= Snapshot::Action::kRelease && origin.model_call != std::optional(call);
}

std::vector<Phase> phases_of(std::span<const Snapshot::Event> events, const std::vector<Origin>& origins) {
  Phases known;
  for (const Snapshot::Event& event : events) {
    const Origin& origin = origins[event.stack];
    const bool is_request =
        event.action == Snapshot::Action::kAllocate || event.action == Snapshot::Action::kOutOfMemory;
    const bool is_loss = origin.phase == Phase::kForward && !origin.model_call;
    known.push_back(is_request && !is_loss ? origin.phase : std::nullopt);
  }
  find_evaluations(events, origins, known);

  std::vector<Phase> next(events.size() + 1, Phase::kAfter);
  for (std::size_t index = events.size(); index-- > 0;) next[index] = known[index].value_or(next[index + 1]);
  std::vector<Phase> phases;
  Phase now = Phase::kLoad;
  for (std::size_t index = 0; index < events.size(); ++index) {
    const bool is_in_script = origins[events[index].stack].stack && !origins[events[index].stack].phase;
    const bool is_over = is_in_script && (now == Phase::kBackward || now == Phase::kOptimizer);
    if (known[index] || is_over) now = next[index];
    if (is_over && now == Phase::kBackward) now = Phase::kForward;  // Of a model that is no module.
    phases.push_back(now);
  }
  return phases;
}

}  // namespace memcast
