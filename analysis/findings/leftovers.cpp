#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/rules.h"
#include "support/text.h"

namespace memcast::findings {
namespace {

/// Those that only such a hold keeps.
Suspects held_by(const Evidence& evidence, Keeper::Hold hold) {
  return evidence.select([&](const Alive& each) {
    const auto keeper = evidence.run.keeper_of(each.storage);
    return keeper && keeper->hold == hold && evidence.is_idle(each.storage) &&
           !evidence.is_saved_for_backward(each.storage);
  });
}

std::string lines_of(const Suspects& tensors) {
  const std::string lines = foremost(tensors, [](const Alive& each) { return each.tensor.source; });
  return lines.empty() ? "" : " from " + lines;
}

/// When the outermost call that made the storage returned, as a number of events.
std::size_t end_of_pass(const Evidence& evidence, std::size_t id) {
  const Recording& run = evidence.run;
  const auto& marks = run.timeline.marks;
  const auto after = std::find_if(marks.begin() + static_cast<std::ptrdiff_t>(run.maker_of(id).stretch), marks.end(),
                                  [](const Mark& mark) { return !mark.stretch.call; });
  return run.events_at_mark[static_cast<std::size_t>(after - marks.begin()) - 1];
}

}  // namespace

Lead loaded_checkpoint(const Evidence& evidence) {
  Suspects tensors = evidence.select([](const Alive& each) { return each.tensor.category == Category::kLoaded; });
  const std::string keepers = keepers_of(evidence, tensors);
  if (!tensors.empty() && tensors.front()->tensor.dtype.empty()) {  // A snapshot does not show what reads them.
    return {{.text = "What was loaded from a file onto the GPU is still referenced.",
             .fix = R"(If it is a checkpoint, load it with map_location="cpu", and delete it after load_state_dict.)"},
            std::move(tensors)};
  }
  const bool is_loading = evidence.position_at_peak().phase == Phase::kLoad;
  return {{.text = fmt::format("A checkpoint was loaded onto the GPU, and {}{}.",
                               is_loading ? "lies there beside the model" : "is still referenced",
                               keepers.empty() ? "" : (is_loading ? ", in " : " by ") + keepers),
           .fix = R"(Load it with map_location="cpu", and delete it after load_state_dict.)"},
          std::move(tensors)};
}

Lead kept_by_exception(const Evidence& evidence) {
  Suspects tensors = held_by(evidence, Keeper::Hold::kException);
  return {
      {.text = fmt::format("Kept by {}: its traceback holds the frames of the calls that failed, and so their {}{}.",
                           keepers_of(evidence, tensors), count_of(tensors.size(), "tensor"), lines_of(tensors)),
       .fix = "Keep str(error) and not the exception, or call traceback.clear_frames(error.__traceback__). To "
              "retry, leave the except block first."},
      std::move(tensors)};
}

Lead garbage(const Evidence& evidence) {
  Suspects tensors = held_by(evidence, Keeper::Hold::kCycle);
  const std::string keepers = keepers_of(evidence, tensors);
  return {{.text = fmt::format("Waiting for Python's garbage collector: {}{}, which only {} keeps.",
                               count_of(tensors.size(), "tensor"), lines_of(tensors),
                               keepers.empty() ? "a reference cycle" : keepers),
           .fix = "Break the cycle, with a weakref or by clearing that reference after use. gc.collect() frees them "
                  "too, more slowly."},
          std::move(tensors)};
}

Lead graph_without_backward(const Evidence& evidence) {
  const Recording& run = evidence.run;
  std::map<std::size_t, std::size_t> ends;  // By stretch.
  Suspects tensors = evidence.select_working([&](std::size_t id) {
    const Position& made = run.position_of(evidence.storage(id).made_by);
    const auto is_in_backward = [&](Vertex reader) { return !run.flow().graph()[reader].autograd_node.empty(); };
    if (made.phase != Phase::kForward || !made.call || run.labels[id].is_output || run.labels[id].role ||
        (run.labels[id].keeper && !run.labels[id].is_kept_by_graph) || evidence.is_saved_for_backward(id) ||
        std::ranges::any_of(run.flow().readers(id), is_in_backward))
      return false;
    const auto [end, is_new] = ends.try_emplace(run.maker_of(id).stretch);
    if (is_new) end->second = end_of_pass(evidence, id);
    // The last pass of a script that was stopped may have had its backward pass next.
    const bool is_cut_short = !evidence.storage(id).released_by && !run.course.ran_to_end;
    return evidence.lives.end(id) >= end->second && !is_cut_short;
  });
  return {{.text = "A forward pass runs with gradients on, and saves its activations for a backward pass that never "
                   "comes.",
           .fix = "Run it under torch.no_grad(). model.eval() does not turn gradients off."},
          std::move(tensors)};
}

}  // namespace memcast::findings
