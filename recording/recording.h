// The seam between running a job and judging it. A Recording is plain data, with no LibTorch in it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "job/setup.h"
#include "recording/dataflow.h"
#include "recording/role.h"
#include "recording/timeline.h"
#include "recording/totals/serving.h"
#include "recording/totals/work.h"
#include "recording/trace.h"

namespace memcast {

using TorchVersion = std::pair<int, int>;

/// What one run of a job did with memory, on a card with no limit.
struct Recording {
  /// What the step or a library said of a storage.
  struct Label {
    std::optional<Role> role;
    bool is_output = false;
    std::optional<std::size_t> keeper;
    bool is_kept_by_graph = false;  ///< The keeper has a later result, for whose backward pass this one is saved.
    bool is_collected = false;      ///< Python's garbage collector released it.
  };

  /// What PyTorch's own allocator made of the trace, where it ran.
  struct Observed {
    std::vector<Bytes> block_sizes;  ///< By storage.
    std::vector<Bytes> reserved;     ///< After each event.
    std::vector<double> seconds;     ///< At each mark, in a measurement.
    std::string settings;
    std::optional<double> memory_fraction;
    int retries = 0;
  };

  JobDescription job;
  TorchVersion torch;  ///< The release that made it.
  Trace trace;
  Timeline timeline;
  std::vector<std::size_t> events_at_mark;  ///< How many events precede each mark.
  std::vector<Label> labels;                ///< By storage.
  std::vector<Assumption> assumptions;
  std::vector<std::string> warnings;
  Bytes growth_per_step = 0;              ///< Of a leak.
  std::optional<std::string> workspaces;  ///< Where cuDNN's come from.

  /// Without it, a profile names no operator, and has no shapes and no figures of module calls.
  std::optional<Dataflow> dataflow;
  Stacks stacks;
  std::vector<Keeper> keepers;
  std::map<Vertex, std::string> math_attention;  ///< The calls that no fused kernel took, and why, if that is known.

  std::optional<Observed> observed;

  // Only for a command, apart from the last.
  Course course;
  Seat seat;
  Bytes nccl_allowance = 0;
  std::optional<Serving> serving;
  Work work;                ///< Of a usual step. Only a script on the null GPU has any.
  Bytes foreign_bytes = 0;  ///< The most that other libraries took of the card themselves.

  [[nodiscard]] int steps_run() const { return timeline.marks.empty() ? 0 : timeline.marks.back().stretch.step; }

  /// As they were requested, before the allocator rounds them.
  [[nodiscard]] Bytes most_live_bytes(int last_step) const;

  [[nodiscard]] bool uses_bfloat16() const;

  [[nodiscard]] std::optional<Keeper> keeper_of(std::size_t storage) const;

  /// Who was running at that event of the trace.
  [[nodiscard]] const Position& position_at(std::size_t event) const;

  /// The operator that was running or had run last, as a user knows it. Empty without dataflow.
  [[nodiscard]] std::string operator_at(std::size_t event) const;

  // These are only for a recording with dataflow.
  [[nodiscard]] const Operation& maker_of(std::size_t storage) const {
    return flow().graph()[flow().storages()[storage].made_by];
  }
  [[nodiscard]] const Dataflow& flow() const { return dataflow.value(); }  // NOLINT(bugprone-unchecked-optional-access)
  [[nodiscard]] const Position& position_of(Vertex vertex) const {
    return timeline.stretch(flow().graph()[vertex].stretch);
  }
  [[nodiscard]] Place place_of(Vertex vertex) const { return timeline.place_of(position_of(vertex)); }
};

}  // namespace memcast
