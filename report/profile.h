// A Profile is all that is known about the memory of one job. docs/json.md describes each field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace memcast {

enum class Phase : std::uint8_t { kLoad, kForward, kBackward, kOptimizer };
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
};

std::string_view name_of(Phase phase);
std::string_view name_of(Edge edge);
std::string_view name_of(Confidence confidence);
std::string_view name_of(Category category);

struct Input {
  std::string name;
  std::vector<std::int64_t> shape;
  std::string dtype;
  bool dtype_inferred = false;
};

struct Setup {
  std::string model;
  std::string gpu;
  std::string torch;
  std::string runtime;
  std::string mode;
  std::string optimizer;
  std::optional<std::string> dtype;
  std::optional<std::string> autocast;
  int steps = 0;
  std::string boundaries;
  Bytes total_bytes = 0;
  Bytes usable_bytes = 0;
  bool usable_given = false;
  std::vector<Input> inputs;
};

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

/// A module's path, or a word for the root, which has none.
std::string module_label(std::string_view path);

struct Assumption {
  Confidence confidence = Confidence::kApproximate;
  std::string text;
  std::optional<std::string> module;
  std::string source;
};

struct Peak {
  Bytes allocated = 0;
  Bytes active = 0;
  Bytes reserved = 0;
  Bytes context = 0;
  Bytes cudnn_allowance = 0;
  Place place;
  std::string operation;

  [[nodiscard]] Bytes device() const { return reserved + context + cudnn_allowance; }
};

struct OutOfMemory {
  Place place;
  std::string operation;
  Bytes requested = 0;
  Bytes allocated = 0;
  Bytes reserved = 0;
  Bytes short_by = 0;
};

struct PhaseFigures {
  int step = 0;
  Phase phase = Phase::kLoad;
  Bytes peak_allocated = 0;
  Bytes end_allocated = 0;
  Bytes peak_reserved = 0;
};

struct CurvePoint {
  Place place;
  Edge edge = Edge::kEnd;
  Bytes peak_allocated = 0;
  Bytes peak_reserved = 0;
  Bytes model = 0;

  [[nodiscard]] Bytes non_model() const { return peak_allocated - model; }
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

struct LiveTensor {
  Bytes bytes = 0;
  Category category = Category::kTemporaries;
  std::optional<std::string> module;
  std::vector<std::int64_t> shape;
  std::string dtype;
  std::string made_by;
  std::string kept_by;
};

struct Profile {
  std::vector<Assumption> assumptions;
  Setup setup;
  Peak peak;
  int malloc_retries = 0;
  std::optional<OutOfMemory> out_of_memory;
  std::vector<PhaseFigures> phases;
  std::vector<CurvePoint> curve;
  std::vector<ModuleFigures> modules;
  std::vector<LiveTensor> alive_at_peak;  ///< Largest first. They sum to `peak.allocated`.

  [[nodiscard]] Confidence confidence() const;
  [[nodiscard]] bool fits() const { return !out_of_memory; }
};

template <class Owner>
struct Share {
  Owner owner;
  Bytes bytes = 0;
};

/// The bytes alive at the peak, largest share first.
std::vector<Share<Category>> peak_by_category(const Profile& profile);
std::vector<Share<std::optional<std::string>>> peak_by_module(const Profile& profile);

}  // namespace memcast
