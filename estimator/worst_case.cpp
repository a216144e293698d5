#include "estimator/worst_case.h"

#include <algorithm>
#include <exception>
#include <map>
#include <tuple>

#include "ir/program.h"

namespace memcast {
namespace {

// What the allocator hands out at least. An empty result is often replaced by a number or two.
constexpr Bytes kSmallestBlock = 512;

/// What the operators of each name allocate in each module in the first step, largest first.
using Allocations = std::map<std::pair<std::string, std::string>, std::multiset<Bytes, std::greater<>>>;

Allocations list_allocations(const Propagation& run) {
  Allocations allocations;
  for (const Storage& storage : run.dataflow.storages()) {
    const Place place = run.place_of(storage.made_by);
    // Kernels pick their scratch by size, in no fixed order. The peaks, which are compared too, include it.
    if (place.step != 1 || storage.is_scratch || storage.bytes <= kSmallestBlock) continue;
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

Bytes first_step_peak(const Propagation& run) {
  Bytes live = 0;
  Bytes peak = 0;
  for (std::size_t index = 0; index < run.trace.events.size(); ++index) {
    if (run.position_of(run.vertices_by_event[index]).step > 1) break;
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
      Scenario path = paths[index];
      try {
        try_path(path);
      } catch (const BadInput&) {
        // On a GPU, too, no job that goes this way gets to its end.
        if (!first_error) first_error = std::current_exception();
      }
      add_other_sides(path, paths);
    }
    if (!worst_) std::rethrow_exception(first_error);
    train_all_sides();
    worst_->assumptions = std::move(assumptions_);
    return std::move(*worst_);
  }

 private:
  void try_path(Scenario& path) {
    const Propagation run = propagate(program_, job_, path);
    consider(run);
    finished_.push_back(path);
    for (const std::string& line : path.counting_lines) check_bound(run, path, line);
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
  void check_bound(const Propagation& full, const Scenario& path, const std::string& line) {
    Job one_step = job_;
    one_step.step.steps = 1;
    for (const std::int64_t count : {0, 1}) {
      Scenario shrunk{.sides = path.sides, .shrunk_line = line, .shrunk_count = count};
      try {
        const Propagation run = propagate(program_, one_step, shrunk);
        if (first_step_peak(run) <= first_step_peak(full) + kSmallestBlock &&
            covers(list_allocations(full), list_allocations(run))) {
          return;
        }
        assume({.text = "some tensors grow as this size shrinks, so the worse of its extremes may not be the worst",
                .module = "",
                .source = line});
        consider(propagate(program_, job_, shrunk));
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
      if (path.trained == trained) continue;
      Scenario after_others{.sides = path.sides, .trained = trained};
      consider(propagate(program_, job_, after_others));
    }
  }

  void consider(const Propagation& run) {
    Profile profile = judge_(run);
    // A side that is not the worst may be higher than it looks, so its doubts count too.
    for (const Assumption& assumption : profile.assumptions) assume(assumption);
    const auto badness = [](const Profile& each) { return std::pair(!each.fits(), each.peak.allocated); };
    if (!worst_ || badness(profile) > badness(*worst_)) worst_ = std::move(profile);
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
  std::vector<Assumption> assumptions_;
};

}  // namespace

Profile worst_case(const Program& program, const Job& job, const std::function<Profile(const Propagation&)>& judge) {
  return Search(program, job, judge).run();
}

}  // namespace memcast
