#include "estimator/file/scenario_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <map>
#include <tuple>

#include "support/activity.h"

namespace memcast {
namespace {

// What the allocator hands out at least. An empty result is often replaced by a number or two.
constexpr Bytes kSmallestBlock = 512;

/// What the operators of each name allocate in each module in the first forward, largest first.
using Allocations = std::map<std::pair<std::string, std::string>, std::multiset<Bytes, std::greater<>>>;

Allocations list_allocations(const Recording& run) {
  Allocations allocations;
  for (std::size_t index = 0; index < run.flow().storages().size(); ++index) {
    const Storage& storage = run.flow().storages()[index];
    const std::optional<Role>& role = run.labels[index].role;
    if (role && role->category == Category::kWorkspaces) continue;  // Whichever product comes first makes it.
    const Place place = run.place_of(storage.made_by);
    // Kernels pick their scratch by size, and backward its copies by layout. The peaks, compared too, include both.
    if (place.step != 1 || place.phase != Phase::kForward || storage.is_scratch || storage.bytes <= kSmallestBlock)
      continue;
    allocations[{place.module.value_or(""), run.flow().graph()[storage.made_by].name}].insert(storage.bytes);
  }
  return allocations;
}

bool covers(const Allocations& larger, const Allocations& smaller) {
  return std::ranges::all_of(smaller, [&](const auto& entry) {
    const auto other = larger.find(entry.first);
    return other != larger.end() && other->second.size() >= entry.second.size() &&
           std::equal(entry.second.begin(), entry.second.end(), other->second.begin(), std::less_equal());
  });
}

class ScenarioSearch {
 public:
  ScenarioSearch(const Runnable& model, const Job& job, const Source::Take& take)
      : model_(model), job_(job), take_(take) {}

  std::vector<Assumption> run() {
    std::vector<Scenario> paths(1);
    std::exception_ptr first_error;
    for (std::size_t index = 0; index < paths.size(); ++index) {
      std::optional<Activity> activity;
      if (index > 0) activity.emplace(fmt::format("Way {} of {} through the branches", index + 1, paths.size()));
      Scenario path = paths[index];
      try {
        try_path(path);
      } catch (const BadInput&) {
        // On a GPU, too, no job that goes this way gets to its end.
        if (!first_error) first_error = std::current_exception();
      } catch (const FailsOnStandIn& error) {
        if (!first_error) first_error = std::current_exception();
        add_once(assumptions_,
                 {.text = fmt::format("a way through the branches is left out, as it failed in {}", error.what())});
      }
      add_other_sides(path, paths);
    }
    train_all_sides();
    if (finished_.empty()) std::rethrow_exception(first_error);
    return std::move(assumptions_);
  }

 private:
  void try_path(Scenario& path) {
    const std::shared_ptr<const Recording> run = record(path);
    finished_.push_back(path);
    for (const auto& [line, has_several] : path.counting_lines) {
      check_bound(*run, path, {.line = line});
      if (!has_several) continue;
      for (const int parity : {0, 1}) check_bound(*run, path, {.line = line, .parity = parity});
    }
    if (path.counting_lines.size() > 1) check_bound(*run, path, {});
  }

  void add_other_sides(Scenario path, std::vector<Scenario>& paths) const {
    for (; !path.new_branches.empty(); path.new_branches.pop_back()) {
      paths.push_back({.sides = path.sides});
      paths.back().sides[path.new_branches.back()] = true;
      path.sides.erase(path.new_branches.back());
    }
    if (paths.size() > kMostPaths) throw too_many_paths(model_.name);
  }

  /// The largest count is the worst only if nothing grows as it shrinks, as `zeros(total - count)` does.
  void check_bound(const Recording& full, const Scenario& path, Shrinking shrinking) {
    Job one_step = job_;
    one_step.step.steps = 1;
    for (const std::int64_t count : {0, 1}) {
      shrinking.count = count;
      Scenario shrunk{.sides = path.sides, .shrinking = shrinking};
      try {
        const Recording run = propagate(model_, one_step, shrunk);
        if (run.most_live_bytes(1) <= full.most_live_bytes(1) + kSmallestBlock &&
            covers(list_allocations(full), list_allocations(run))) {
          return;
        }
        add_once(assumptions_,
                 {.text = "some tensors grow as this size shrinks, so the worse of its extremes may not be the worst",
                  .module = "",
                  .source = shrinking.line.value_or(path.counting_lines.begin()->first)});
        record(shrunk);
        return;
      } catch (const Error&) {
        continue;  // Many operators refuse an empty tensor.
      }
    }
  }

  void train_all_sides() {
    std::set<Scenario::Parameter> trained;
    for (const Scenario& path : finished_) trained.insert(path.trained.begin(), path.trained.end());
    for (const Scenario& path : finished_) {
      Scenario after_others{.sides = path.sides};
      std::ranges::set_difference(trained, path.trained,
                                  std::inserter(after_others.trained_elsewhere, after_others.trained_elsewhere.end()));
      if (!after_others.trained_elsewhere.empty()) record(after_others);
    }
  }

  std::shared_ptr<const Recording> record(Scenario& scenario) const {
    const auto run = std::make_shared<const Recording>(propagate(model_, job_, scenario));
    take_(run);
    return run;
  }

  const Runnable& model_;
  const Job& job_;
  const Source::Take& take_;
  std::vector<Scenario> finished_;
  std::vector<Assumption> assumptions_;
};

}  // namespace

std::vector<Assumption> record_each_scenario(const Runnable& model, const Job& job, const Source::Take& take) {
  return ScenarioSearch(model, job, take).run();
}

}  // namespace memcast
