// The terms that a recording and a report share. docs/reference/vocabulary.md explains them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace memcast {

/// Recomputation is a checkpointed module's second forward, in the middle of backward. Only a script has the last
/// three, of which the last is whatever follows its last step.
enum class Phase : std::uint8_t { kLoad, kForward, kBackward, kOptimizer, kRecompute, kEvaluation, kSaving, kAfter };
enum class Edge : std::uint8_t { kBefore, kAfter, kEnd };

/// From best to worst.
enum class Confidence : std::uint8_t { kExact, kUpperBound, kApproximate };

enum class Category : std::uint8_t {
  kParameters,
  kBuffers,
  kGradients,
  kOptimizer,
  kConstants,
  kInputs,
  kActivations,
  kTemporaries,
  kWorkspaces,
  kKvCache,
  kShards,    ///< This rank's part of sharded parameters.
  kGathered,  ///< Such parameters, while they are whole.
  kBuckets,   ///< Gradients on their way to the other ranks.
  kCopies,    ///< Of weights, outside any module, as an average of them is.
  kLoaded,    ///< Read from a file onto the GPU, and neither used nor taken over.
};

inline bool is_weights(Category category) {
  return category == Category::kParameters || category == Category::kShards || category == Category::kGathered;
}

inline bool is_model_data(Category category) {
  return category <= Category::kOptimizer || category == Category::kShards;
}

using BytesByCategory = std::array<Bytes, static_cast<std::size_t>(Category::kLoaded) + 1>;

/// The names of all values of the argument's type, in order.
std::span<const std::string_view> names_of(Phase phase);
std::span<const std::string_view> names_of(Edge edge);
std::span<const std::string_view> names_of(Confidence confidence);
std::span<const std::string_view> names_of(Category category);

template <class Enum>
  requires requires(Enum value) { names_of(value); }
std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

/// When something happens, and in which module call. The root module's path is empty. There is no module in a
/// phase's own work, such as the optimizer's.
struct Place {
  int step = 0;
  int micro_batch = 0;
  Phase phase = Phase::kLoad;
  std::optional<std::string> module;
  int call = 0;
};

/// `step 2, backward of head`.
std::string describe(const Place& place);

/// `step 2, after forward of head`.
std::string describe(const Place& place, Edge edge);

/// A module's path, or a word for the root, which has none.
std::string module_label(std::string_view path);

/// The same for the owner of some bytes, which may be none.
std::string owner_label(const std::optional<std::string>& path);

struct Assumption {
  Confidence confidence = Confidence::kApproximate;
  std::string text;
  std::optional<std::string> module;
  std::string source;
};

/// `head (model.py:41): ...`.
std::string describe(const Assumption& assumption);

/// Unless the same was assumed on the same line.
void add_once(std::vector<Assumption>& assumptions, const Assumption& assumption);

/// Those of one text become one, which names their first lines. Beyond the most that are shown, one line counts the
/// rest.
std::vector<std::string> describe_in_short(std::span<const Assumption> assumptions);

/// An arm of a script that was run early, and showed something new.
struct LateWork {
  std::string source;
  std::optional<std::int64_t> step;  ///< When it really comes. Nothing where a value, the clock or chance decides.

  bool operator==(const LateWork&) const = default;
};

/// How much of a script was run.
struct Course {
  int steps_run = 0;  ///< Of its optimizers.
  bool ran_to_end = false;
  bool is_cut_off = false;  ///< It was stopped in a loop, and the user did not say where.
  std::int64_t batches_skipped = 0;
  bool covers_later_steps = false;  ///< No step that the user asked about can have added to a leak unseen.
  std::int64_t steps_skipped = 0;
  bool is_shortened = false;  ///< Less was run than the user asked about.
  bool is_length_unknown = false;
  std::vector<LateWork> late_work;
};

/// `24 of 100000 optimizer steps`.
std::string describe_steps(const Course& course);

/// For a shortened run, unless the user takes the job to be steady.
Assumption doubt_of_shortening(const Course& course);

/// Which card of a job the figures are of.
struct Seat {
  int rank = 0;
  int world_size = 1;
  std::optional<int> card;  ///< Its number on the machine, where one rank has several.

  auto operator<=>(const Seat&) const = default;
};

/// `rank 3 of 8`, or `cuda:1`.
std::string describe(const Seat& seat);

/// Why a block is alive at the peak, if it is a workspace of cuDNN's or the margin for one.
inline constexpr std::string_view kCudnnWorkspace = "cuDNN's workspace";
inline constexpr std::string_view kCudnnMargin = "a margin for cuDNN's workspace";

}  // namespace memcast
