// A Profile is all that is known about the memory of one job. docs/reference/json.md describes each field.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "job/setup.h"
#include "recording/curve_point.h"
#include "recording/stacks.h"
#include "recording/totals/serving.h"
#include "recording/vocabulary.h"
#include "report/profile/finding.h"
#include "support/bytes.h"
#include "support/named.h"

namespace memcast {

/// Samples are a plain series of peaks over time, from another tool or from a monitor's `save`. A snapshot is what
/// PyTorch's allocator wrote of its own history.
enum class Kind : std::uint8_t { kPredicted, kMeasured, kSamples, kSnapshot };

std::span<const std::string_view> names_of(Kind kind);

struct Peak {
  Bytes allocated = 0;
  Bytes active = 0;
  Bytes reserved = 0;
  Bytes context = 0;
  Bytes cudnn_allowance = 0;  ///< Only a stored profile has one: it stands for workspaces that its figures lack.
  Bytes nccl_allowance = 0;
  Place place;
  std::string operation;
  Bytes cudnn_search = 0;     ///< Allocated while cudnn.benchmark tries its engines, where that is above the peak.
  Bytes spare_allocated = 0;  ///< How far these two would fall with cuDNN's smallest workspaces. They are not stored.
  Bytes spare_reserved = 0;

  [[nodiscard]] Bytes least_allocated() const { return allocated - spare_allocated; }
  [[nodiscard]] Bytes device() const { return reserved + context + cudnn_allowance + nccl_allowance; }
};

struct OutOfMemory {
  Place place;
  std::string operation;
  Bytes requested = 0;
  Bytes allocated = 0;
  Bytes reserved = 0;
  Bytes short_by = 0;

  // Only a snapshot tells these.
  Bytes free_on_card = 0;
  Bytes largest_free_block = 0;
  std::string source;
};

struct ModuleFigures {
  std::string module;
  int call = 0;
  std::string type;
  bool is_leaf = true;
  Bytes fwd_out = 0;
  Bytes fwd_tmp = 0;
  Bytes fwd_scratch = 0;
  Bytes bwd_out = 0;
  Bytes bwd_tmp = 0;
};

inline constexpr auto kModuleFigures = std::to_array<Named<Bytes ModuleFigures::*>>({
    {"fwd_out", &ModuleFigures::fwd_out},
    {"fwd_tmp", &ModuleFigures::fwd_tmp},
    {"fwd_scratch", &ModuleFigures::fwd_scratch},
    {"bwd_out", &ModuleFigures::bwd_out},
    {"bwd_tmp", &ModuleFigures::bwd_tmp},
});

struct LiveTensor {
  Bytes bytes = 0;
  Category category = Category::kTemporaries;
  std::optional<std::string> module;
  std::vector<std::int64_t> shape;
  std::string dtype;
  std::string made_by;
  std::string kept_by;
  std::string source;  ///< The user's line that made it.
  std::string library_source;
  Stack stack;                 ///< Among the profile's.
  std::optional<Phase> phase;  ///< In which it was made.
  std::optional<Cause> cause;  ///< Of the finding that counts it.
};

/// The card that a job was measured on, and its software.
struct Device {
  std::string name;
  bool is_null_gpu = false;
  int capability = 0;  ///< 86 for compute capability 8.6.
  int multiprocessors = 0;
  int threads_per_multiprocessor = 0;
  Bytes shared_memory_per_block = 0;
  std::string driver;  ///< The newest CUDA that it supports.
  std::string cuda;
  std::string cudnn;
  std::string torch;
};

struct StepFigures {
  int step = 0;
  Bytes peak_allocated = 0;
  Bytes peak_active = 0;
  Bytes peak_reserved = 0;
};

struct Measurement {
  Device device;
  std::string started;  ///< In UTC, as ISO 8601.
  std::string monitor;
  std::optional<double> interval_seconds;
  int out_of_memory_events = 0;  ///< cuDNN recovers from some, by choosing a smaller workspace.
  std::vector<StepFigures> steps;
};

/// The same job with the heavier usual choice for the options that the user did not state.
struct HeavierJob {
  std::vector<std::string> options;        ///< Words of the command line that state those choices.
  std::vector<std::string> light_options;  ///< Words that state the defaults instead.
  Peak peak;
  bool fits = false;
};

struct RankFigures {
  Seat seat;
  Peak peak;
  bool fits = true;
};

struct Profile {
  Kind kind = Kind::kPredicted;
  std::vector<Assumption> assumptions;
  std::vector<std::string> warnings;  ///< What does not bear on the confidence.
  Setup setup;
  std::optional<Measurement> measurement;
  Peak peak;
  int malloc_retries = 0;
  std::optional<OutOfMemory> out_of_memory;
  std::vector<PhaseFigures> phases;
  std::vector<CurvePoint> curve;
  std::vector<ModuleFigures> modules;
  std::vector<LiveTensor> alive_at_peak;                    ///< Largest first. They sum to `peak.allocated`.
  Stacks stacks;                                            ///< Of those.
  std::vector<Finding> findings;                            ///< The most telling first.
  Bytes growth_per_step = 0;                                ///< Of a leak.
  std::optional<HeavierJob> heavier;                        ///< Only where this job passes, and that one does not.
  std::optional<std::vector<std::string>> cards_with_room;  ///< For this peak. Their own kernels may take more.
  bool uses_bfloat16 = false;                               ///< It is not stored.

  // Only for a command.
  Course course;
  Seat seat;
  std::optional<Serving> serving;
  std::vector<RankFigures> ranks;  ///< Those that were run. Then each figure of `peak` is the highest of theirs.
  std::vector<std::shared_ptr<const Profile>> profiles_of_ranks;  ///< Where there are several. They are not stored.

  [[nodiscard]] Confidence confidence() const;
  [[nodiscard]] bool fits() const { return !out_of_memory && !(serving && serving->refusal); }

  /// What the allocator must have. A job that does not fit needs less than its peak, since a full card empties the
  /// cache.
  [[nodiscard]] Bytes reserved_need() const {
    return out_of_memory && !measurement ? setup.usable_bytes + out_of_memory->short_by : peak.reserved;
  }

  /// What its tensors need. A snapshot ends at the request that failed, which counts too.
  [[nodiscard]] Bytes allocated_need() const {
    const bool is_cut_short = kind == Kind::kSnapshot && out_of_memory;
    return is_cut_short ? out_of_memory->allocated + out_of_memory->requested : peak.allocated;
  }

  /// Memory grows at every step, and the user did not say how many there are.
  [[nodiscard]] bool grows_without_end() const {
    return growth_per_step > 0 && (setup.command.empty() ? !setup.steps_given : !course.covers_later_steps);
  }

  /// The step whose curve a report shows: a file's last, and the one with a script's peak.
  [[nodiscard]] int shown_step() const;

  /// Where its figures come from: `predicted`, `null GPU`, `real card`, `samples` or `snapshot`.
  [[nodiscard]] std::string origin() const;
};

template <class Owner>
struct Share {
  Owner owner;
  Bytes bytes = 0;
};

using ModuleShare = Share<std::optional<std::string>>;

/// Where tensors were made. A snapshot has no lines for those of backward, so these count as one in every profile.
struct SourceLines {
  std::string source;
  std::string library_source;
  bool is_backward = false;

  auto operator<=>(const SourceLines&) const = default;
};

/// `train.py:41 (transformers/trainer.py:90)`.
std::string describe(const SourceLines& lines);

/// The bytes alive at the peak, largest share first.
std::vector<Share<Category>> peak_by_category(const Profile& profile);
std::vector<ModuleShare> peak_by_module(const Profile& profile);
std::vector<Share<SourceLines>> peak_by_line(const Profile& profile);

}  // namespace memcast
