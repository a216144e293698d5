// What a run did, apart from its memory: the module calls, and the marks between them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "recording/vocabulary.h"

namespace memcast {

struct ModuleInfo {
  std::string path;
  std::string type;
  bool is_weighted = false;  ///< It has parameters or buffers.
  std::size_t tree = 0;      ///< A script may have several models.
};

struct ModuleCall {
  std::size_t module = 0;
  int step = 0;
  int number = 0;  ///< Among the calls of this module in this micro-batch.
  bool is_leaf = true;
  std::size_t leave_mark = 0;  ///< The mark at the end of its forward.
  Bytes gradients_passed_back = 0;
  Bytes parameter_gradients = 0;
  std::size_t enter_mark = 0;  ///< The mark at its start.
  int micro_batch = 0;
  bool is_recomputed = false;  ///< It repeats a checkpointed call. These are numbered apart.
  bool is_evaluated = false;
  bool is_thinned_out = false;  ///< A long run's curve has points only for some of its passes.

  [[nodiscard]] std::tuple<int, bool, int> pass() const { return {step, is_evaluated, micro_batch}; }
};

/// Who is running: the innermost module call, if any.
struct Position {
  int step = 0;
  Phase phase = Phase::kLoad;
  std::optional<std::size_t> call;
  int micro_batch = 0;
};

/// A moment at which memory is read: before or after any module call, or at the end of a phase. The time from the
/// mark before to this one is its stretch.
struct Mark {
  Edge edge = Edge::kEnd;
  std::optional<std::size_t> call;  ///< The call that starts or ends.
  Position stretch;
  Bytes model_bytes = 0;
};

/// What the loss was made of, which tells what else the user's loop could make of the output.
struct LossSource {
  bool is_of_tensor = false;        ///< The user may make one of a tensor that the model returned.
  bool may_be_scores = false;       ///< That tensor has a dimension for classes.
  bool leaves_out_outputs = false;  ///< Others could be trained too.
};

struct Timeline {
  std::vector<ModuleInfo> modules;
  std::vector<ModuleCall> calls;
  std::vector<Mark> marks;
  Position now;
  std::vector<std::string> changing_attributes;  ///< Those that the last step left otherwise than it found them.
  std::vector<std::string> warnings;
  LossSource loss_source;
  std::optional<std::size_t> last_trained_call;  ///< Of a script, which may go on to evaluate.

  [[nodiscard]] const Position& stretch(std::size_t index) const {
    return index < marks.size() ? marks[index].stretch : now;
  }

  [[nodiscard]] Place place_of(const Position& position) const {
    Place place{.step = position.step, .micro_batch = position.micro_batch, .phase = position.phase};
    if (position.call) {
      place.module = modules.at(calls.at(*position.call).module).path;
      place.call = calls.at(*position.call).number;
    }
    return place;
  }

  /// The call that starts or ends at the mark, where its stretch tells who ran before.
  [[nodiscard]] Place place_of(const Mark& mark) const {
    Position position = mark.stretch;
    position.call = mark.call;
    if (mark.call && calls.at(*mark.call).is_recomputed) position.phase = Phase::kRecompute;
    return place_of(position);
  }

  /// Whether the call belongs to the last forward pass.
  [[nodiscard]] bool is_latest(const ModuleCall& call) const {
    const ModuleCall& last = calls.at(last_trained_call.value_or(calls.size() - 1));
    return call.pass() == last.pass() && !call.is_recomputed;
  }
};

}  // namespace memcast
