#include "estimator/worst_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <map>
#include <tuple>

#include "ir/program.h"
#include "support/activity.h"

namespace memcast {
namespace {

// What the allocator hands out at least. An empty result is often replaced by a number or two.
constexpr Bytes kSmallestBlock = 512;

/// What the operators of each name allocate in each module in the first forward, largest first.
using Allocations = std::map<std::pair<std::string, std::string>, std::multiset<Bytes, std::greater<>>>;

Allocations list_allocations(const Propagation& run) {
  Allocations allocations;
  for (std::size_t index = 0; index < run.dataflow.storages().size(); ++index) {
    const Storage& storage = run.dataflow.storages()[index];
    const std::optional<Role>& role = run.labels[index].role;
    if (role && role->category == Category::kWorkspaces) continue;  // Whichever product comes first makes it.
    const Place place = run.place_of(storage.made_by);
    // Kernels pick their scratch by size, and backward its copies by layout. The peaks, compared too, include both.
    if (place.step != 1 || place.phase != Phase::kForward || storage.is_scratch || storage.bytes <= kSmallestBlock)
      continue;
    allocations[{place.module.value_or(""), run.dataflow.graph()[storage.made_by].name}].insert(storage.bytes);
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

Bytes peak_until(const Propagation& run, int last_step) {
  Bytes live = 0;
  Bytes peak = 0;
  for (std::size_t index = 0; index < run.trace.events.size(); ++index) {
    if (run.position_of(run.vertices_by_event[index]).step > last_step) break;
    const Trace::Event& event = run.trace.events[index];
    if (event.action == Trace::Action::kAllocate) live += event.bytes;
    if (event.action == Trace::Action::kRelease) live -= event.bytes;
    peak = std::max(peak, live);
  }
  return peak;
}

class Search {
 public:
  Search(const Program& program, const Job& job, const std::function<Profile(const Propagation&)>& judge)
      : program_(program), job_(job), judge_(judge) {}

  Profile run() {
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
        assume({.text = fmt::format("a way through the branches is left out, as it failed in {}", error.what())});
      }
      add_other_sides(path, paths);
    }
    train_all_sides();
    if (!worst_) std::rethrow_exception(first_error);
    worst_->assumptions = std::move(assumptions_);
    worst_->growth_per_step = growth_per_step_;
    return std::move(*worst_);
  }

  [[nodiscard]] Scenario worst_way() const { return worst_way_; }

 private:
  void try_path(Scenario& path) {
    const Propagation run = propagate(program_, job_, path);
    consider(run, path);
    finished_.push_back(path);
    for (const auto& [line, has_several] : path.counting_lines) {
      check_bound(run, path, {.line = line});
      if (!has_several) continue;
      for (const int parity : {0, 1}) check_bound(run, path, {.line = line, .parity = parity});
    }
    if (path.counting_lines.size() > 1) check_bound(run, path, {});
  }

  void add_other_sides(Scenario path, std::vector<Scenario>& paths) const {
    for (; !path.new_branches.empty(); path.new_branches.pop_back()) {
      paths.push_back({.sides = path.sides});
      paths.back().sides[path.new_branches.back()] = true;
      path.sides.erase(path.new_branches.back());
    }
    if (paths.size() > kMostPaths) throw too_many_paths(program_.name);
  }

  /// The largest count is the worst only if nothing grows as it shrinks, as `zeros(total - count)` does.
  void check_bound(const Propagation& full, const Scenario& path, Shrinking shrinking) {
    Job one_step = job_;
    one_step.step.steps = 1;
    for (const std::int64_t count : {0, 1}) {
      shrinking.count = count;
      Scenario shrunk{.sides = path.sides, .shrinking = shrinking};
      try {
        const Propagation run = propagate(program_, one_step, shrunk);
        if (peak_until(run, 1) <= peak_until(full, 1) + kSmallestBlock &&
            covers(list_allocations(full), list_allocations(run))) {
          return;
        }
        assume({.text = "some tensors grow as this size shrinks, so the worse of its extremes may not be the worst",
                .module = "",
                .source = shrinking.line.value_or(path.counting_lines.begin()->first)});
        consider(propagate(program_, job_, shrunk), shrunk);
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
      if (!after_others.trained_elsewhere.empty()) consider(propagate(program_, job_, after_others), after_others);
    }
  }

  void consider(const Propagation& run, const Scenario& way) {
    Profile profile = judge_(run);
    // A side that is not the worst may be higher than it looks, so its doubts count too.
    for (const Assumption& assumption : profile.assumptions) assume(assumption);
    growth_per_step_ = std::max(growth_per_step_, profile.growth_per_step);
    const auto badness = [](const Profile& each) { return std::pair(!each.fits(), each.peak.allocated); };
    if (worst_ && badness(profile) <= badness(*worst_)) return;
    worst_ = std::move(profile);
    worst_way_ = way;
  }

  void assume(const Assumption& assumption) {
    const auto is_same = [&](const Assumption& made) {
      return std::tie(made.text, made.source) == std::tie(assumption.text, assumption.source);
    };
    if (std::ranges::none_of(assumptions_, is_same)) assumptions_.push_back(assumption);
  }

  const Program& program_;
  const Job& job_;
  const std::function<Profile(const Propagation&)>& judge_;
  std::vector<Scenario> finished_;
  std::optional<Profile> worst_;
  Scenario worst_way_;
  std::vector<Assumption> assumptions_;
  Bytes growth_per_step_ = 0;
};

}  // namespace

Profile worst_case(const Program& program, const Job& job, const std::function<Profile(const Propagation&)>& judge) {
  return Search(program, job, judge).run();
}

Propagation worst_run(const Program& program, const Job& job) {
  const std::function<Profile(const Propagation&)> by_live_bytes = [&](const Propagation& run) {
    return Profile{.peak = {.allocated = peak_until(run, run.timeline.now.step)}};
  };
  Search search(program, job, by_live_bytes);
  search.run();
  Scenario way = search.worst_way();
  return propagate(program, job, way);
}

}  // namespace memcast
