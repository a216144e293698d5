#include "snapshot/roles.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "analysis/copies.h"
#include "recording/lives.h"

namespace memcast {
namespace {

bool has_role(const Recording::Label& label, Category category) {
  return label.role && label.role->category == category;
}

std::optional<Role> role_of(const History& history, const Lives& lives, std::size_t id) {
  const Recording& run = history.run;
  const Origin* origin = history.origins[id];
  if (origin == nullptr) return Role{.category = Category::kConstants, .name = "made before the history"};
  const Phase phase = run.position_at(lives.start(id)).phase;
  const bool is_freed = lives.end(id) < run.trace.events.size();
  // What a job that failed had made in its last phase might have been freed in it.
  const bool outlives_phase = is_freed
                                  ? run.position_at(lives.end(id)).phase != phase || lives.outlives_its_turn(id)
                                  : run.position_at(lives.end(id) - 1).phase != phase ||
                                        lives.turn_at(lives.end(id) - 1) > lives.first_turn(id) || !history.failure;
  const auto is_state = [](const Frame* frame) { return frame->function == "_init_group"; };
  std::optional<Category> category = origin->category;
  if (!category && phase == Phase::kBackward && outlives_phase) category = Category::kGradients;
  if (!category && origin->phase == Phase::kOptimizer &&
      (outlives_phase || std::ranges::any_of(run.stacks.frames_of(origin->stack), is_state)))
    category = Category::kOptimizer;
  if (!category && phase == Phase::kLoad && outlives_phase) category = Category::kConstants;
  return category ? std::optional(Role{.category = *category, .name = run.maker_of(id).label()}) : std::nullopt;
}

/// One line that makes lasting tensors in the sizes of the weights, and about as many bytes of them, copies those.
void find_copies_by_size(Recording& run, const Lives& lives) {
  const std::vector<Storage>& storages = run.flow().storages();
  std::set<Bytes> sizes;
  Bytes weights = 0;
  for (std::size_t id = 0; id < storages.size(); ++id) {
    if (!has_role(run.labels[id], Category::kParameters) || !lives.outlives_its_turn(id)) continue;
    sizes.insert(storages[id].bytes);
    weights += storages[id].bytes;
  }
  std::map<std::pair<std::string, std::size_t>, std::vector<std::size_t>> by_line_and_turn;
  for (std::size_t id = 0; id < storages.size(); ++id) {
    const bool is_unnamed = !run.labels[id].role || has_role(run.labels[id], Category::kConstants);
    const Operation& maker = run.maker_of(id);
    if (is_unnamed && maker.stack && sizes.contains(storages[id].bytes) && lives.outlives_its_turn(id) &&
        !run.position_of(storages[id].made_by).call && !maker.name.ends_with("_like"))
      by_line_and_turn[{run.stacks.line_of(maker.stack), lives.first_turn(id)}].push_back(id);
  }
  for (const auto& [line_and_turn, ids] : by_line_and_turn) {
    Bytes bytes = 0;
    for (const std::size_t id : ids) bytes += storages[id].bytes;
    if (ids.size() < 2 || bytes < weights / 10 * 9) continue;
    for (const std::size_t id : ids) run.labels[id].role = {.category = Category::kCopies, .name = "copy of weights"};
  }
}

/// A fused Adam allocates nothing, and so is in no stack. It shows in its counts of steps, which it keeps on the card:
/// the file has more single numbers than the weights and one state of them would explain.
bool may_have_adam(const Recording& run, const Lives& lives) {
  const auto is_adam = [](const Frame& frame) { return frame.file.starts_with("torch/optim/adam"); };
  const auto single_numbers = [&](Category category) {
    return std::ranges::count_if(std::views::iota(std::size_t{0}, run.labels.size()), [&](std::size_t id) {
      return has_role(run.labels[id], category) && lives.outlives_its_turn(id) &&
             run.flow().storages()[id].bytes == sizeof(float);
    });
  };
  const auto is_backward = [](const Mark& mark) { return mark.stretch.phase == Phase::kBackward; };
  return std::ranges::any_of(run.stacks.frames(), is_adam) ||
         (std::ranges::any_of(run.timeline.marks, is_backward) &&
          single_numbers(Category::kLoaded) > 2 * single_numbers(Category::kParameters));
}

/// An optimizer takes a loaded state as it is. So where Adam has made none, its two tensors for each weight are loaded.
void find_loaded_state(Recording& run, const Lives& lives) {
  const auto is_state = [&](std::size_t id) {  // Not a count of steps.
    return has_role(run.labels[id], Category::kOptimizer) &&
           std::cmp_greater(run.flow().storages()[id].bytes, sizeof(double));
  };
  if (std::ranges::any_of(std::views::iota(std::size_t{0}, run.labels.size()), is_state) || !may_have_adam(run, lives))
    return;
  std::map<Bytes, int> wanted;
  for (const Category category : {Category::kParameters, Category::kLoaded}) {
    for (std::size_t id = 0; id < run.labels.size(); ++id) {
      if (!has_role(run.labels[id], category) || !lives.outlives_its_turn(id)) continue;
      int& count = wanted[run.flow().storages()[id].bytes];
      count += category == Category::kParameters ? 2 : -1;
      if (category == Category::kLoaded && count >= 0)
        run.labels[id].role = {.category = Category::kOptimizer, .name = "loaded state"};
    }
  }
}

}  // namespace

void infer_roles(History& history) {
  Recording& run = history.run;
  const Lives lives(run);
  for (std::size_t id = 0; id < run.labels.size(); ++id) run.labels[id].role = role_of(history, lives, id);
  label_copies(run);
  find_copies_by_size(run, lives);
  find_loaded_state(run, lives);
  // Where there are no other weights, a loaded file is the model itself.
  if (std::ranges::any_of(run.labels, [](const auto& label) { return has_role(label, Category::kParameters); })) return;
  for (Recording::Label& label : run.labels) {
    if (label.role && label.role->category == Category::kLoaded) label.role->category = Category::kParameters;
  }
}

}  // namespace memcast
