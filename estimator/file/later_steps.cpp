#include "estimator/file/later_steps.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "analysis/leaks.h"
#include "recording/growth.h"

namespace memcast {
namespace {

/// The largest storage that a late step made and left. A loop may keep its last output and loss, so one that has
/// outlived a whole step comes first. The first step also leaves the optimizer's state.
std::optional<std::size_t> largest_left_over(const Recording& run) {
  const std::vector<Storage>& storages = run.flow().storages();
  const auto step_of = [&](std::size_t id) { return run.position_of(storages[id].made_by).step; };
  const auto rank = [&](std::size_t id) {
    return std::tuple(step_of(id) < run.steps_run(), !run.labels[id].is_output, storages[id].bytes);
  };
  const int first_late_step = std::min(run.steps_run(), std::max(2, run.steps_run() - 1));
  std::optional<std::size_t> largest;
  for (std::size_t id = 0; id < storages.size(); ++id) {
    const bool is_left = !storages[id].released_by && step_of(id) >= first_late_step;
    if (is_left && (!largest || rank(id) > rank(*largest))) largest = id;
  }
  return largest;
}

Assumption cause_of_leak(const Recording& run, const std::function<std::string(Vertex)>& source_of) {
  const std::size_t id = largest_left_over(run).value_or(0);
  const Vertex maker = run.flow().storages().at(id).made_by;
  const auto& attributes = run.timeline.changing_attributes;
  std::string keeper = run.labels[id].role.value_or(Role{.name = "the model"}).name;
  if (!attributes.empty()) {
    keeper = fmt::format("the attribute {}", fmt::join(attributes | std::views::take(3), " or "));
  }
  return {.text = fmt::format(": {} keeps what {} makes here", keeper, run.flow().graph()[maker].label()),
          .module = run.place_of(maker).module,
          .source = source_of(maker)};
}

}  // namespace

void note_later_steps(Recording& run, bool has_settled, const std::function<std::string(Vertex)>& source_of) {
  const bool are_steps_given = run.job.step.steps.is_stated();
  const auto& attributes = run.timeline.changing_attributes;
  if (are_steps_given || !has_settled) run.growth_per_step = leak_of_model(run);
  if (run.growth_per_step > 0) {
    state_leak(run, cause_of_leak(run, source_of), are_steps_given);
  } else if (!attributes.empty()) {
    run.assumptions.push_back(doubt_of_later_steps("changed the attribute " + attributes.front()));
  } else if (!has_settled) {
    run.assumptions.push_back(doubt_of_later_steps("changed what is kept"));
  }
}

}  // namespace memcast
