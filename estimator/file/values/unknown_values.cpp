#include "estimator/file/values/unknown_values.h"

#include <fmt/format.h>
#include <torch/csrc/autograd/graph_task.h>

#include <algorithm>

#include "estimator/file/phantom/device.h"
#include "ir/graph/source_line.h"
#include "recording/timeline.h"

namespace memcast {

CannotTell too_many_paths(const std::string& where) {
  return {fmt::format("{} has more than {} ways through its branches on values, and memcast tries no more", where,
                      kMostPaths),
          "Export it with the larger side of some, or state the inputs' values, as in 8x128:bool:ones."};
}

UnknownValues& UnknownValues::current() {
  if (current_run().branches == nullptr) throw std::runtime_error("the GPU is used outside forward and backward");
  return *static_cast<UnknownValues*>(current_run().branches);
}

void UnknownValues::follow(Scenario& scenario, const Timeline& timeline) {
  scenario_ = &scenario;
  timeline_ = &timeline;
}

std::int64_t UnknownValues::count(const at::Tensor& decider, std::int64_t most) {
  // One mask gives one count, on whichever line it is used, and in backward too.
  const auto [entry, is_new] = is_shrunk_.try_emplace(device_.storage_of(decider).value_or(0));
  if (is_new) {
    const std::string line = running_line();
    const int earlier = counts_on_line_[line]++;
    scenario_->counting_lines[line] |= earlier > 0;
    entry->second = scenario_->shrinking && scenario_->shrinking->takes(line, earlier);
    assume(Confidence::kUpperBound, "a size that depends on values is taken at its largest", line);
  }
  note_stand_in();
  return entry->second && scenario_->shrinking ? std::min(most, scenario_->shrinking->count) : most;
}

bool UnknownValues::may_make_up_float() {
  if (allows_made_up_floats_)
    assume(Confidence::kApproximate, "a number that Python reads from the GPU is taken to be 1", running_line());
  return allows_made_up_floats_;
}

void UnknownValues::end_phase() {
  rewind({});
  counts_on_line_.clear();
}

// The graph's own branches have numbers from zero on.
bool UnknownValues::flag() {
  return decide(torch::autograd::get_current_graph_task_id() == -1 ? -1 : -2, std::nullopt);
}

bool UnknownValues::decide(std::int64_t branch, std::optional<bool> passing) {
  const int earlier = visit(branch);
  if (earlier == 0 || branch < 0) {
    assume(Confidence::kUpperBound,
           passing ? "a check on values is assumed to pass" : "a branch on a value takes its worse side",
           running_line());
  }
  if (passing) return *passing;
  const auto [side, is_new] = scenario_->sides.try_emplace({branch, earlier}, false);
  if (is_new) scenario_->new_branches.push_back(side->first);
  if (scenario_->sides.size() >= kMostPaths) device_.refuse(too_many_paths("the model"));  // It may loop without end.
  return side->second;
}

void UnknownValues::spoil(const at::Tensor& tensor) {
  known_.forget(tensor);
  if (tensor.is_cpu()) {
    assume(Confidence::kApproximate, "a tensor on the CPU is computed from a value that memcast does not have",
           running_line());
  }
}

std::string UnknownValues::running_line() const {
  const std::string line = SourceTrail::here().describe();
  return line.empty() && locate_ ? locate_() : line;
}

void UnknownValues::assume(Confidence confidence, const std::string& text, const std::string& source) {
  add_once(assumptions_, {confidence, text,
                          timeline_ != nullptr ? timeline_->place_of(timeline_->now).module : std::nullopt, source});
}

}  // namespace memcast
