// What a stack of a snapshot tells of the job. A snapshot has nothing else to label its blocks by.
#pragma once

#include <optional>

#include "recording/stacks.h"
#include "recording/vocabulary.h"
#include "snapshot/snapshot.h"

namespace memcast {

/// In a prediction, the innermost frame of what backward makes starts with it.
inline constexpr std::string_view kBackwardPrefix = "backward: ";

struct Origin {
  Stack stack;
  std::optional<Phase> phase;       ///< Nothing for the script's own lines, which may be of any.
  std::optional<Stack> model_call;  ///< Where the outermost module was called, if it is in one and that is no loss.
  std::optional<Category> category;
  std::string operation;
  std::string autograd_node;
  bool is_math_attention = false;
  bool is_in_collector = false;
};

/// For each of its stacks, whose frames of Python are added to `stacks`.
std::vector<Origin> origins_of(const Snapshot& snapshot, Stacks& stacks);

}  // namespace memcast
