#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace memcast {

enum class Mode : std::uint8_t { kTrain, kInference };
enum class OptimizerKind : std::uint8_t { kAdam, kAdamW, kSgd, kSgdMomentum, kNone };
enum class Boundaries : std::uint8_t { kAll, kWeighted };

template <class Value>
using Named = std::pair<std::string_view, Value>;

inline constexpr auto kModes = std::to_array<Named<Mode>>({{"train", Mode::kTrain}, {"inference", Mode::kInference}});

inline constexpr auto kOptimizers = std::to_array<Named<OptimizerKind>>({
    {"adam", OptimizerKind::kAdam},
    {"adamw", OptimizerKind::kAdamW},
    {"sgd", OptimizerKind::kSgd},
    {"sgd-momentum", OptimizerKind::kSgdMomentum},
    {"none", OptimizerKind::kNone},
});

inline constexpr auto kBoundaries =
    std::to_array<Named<Boundaries>>({{"all", Boundaries::kAll}, {"weighted", Boundaries::kWeighted}});

template <class Value, std::size_t kCount>
std::string name_in(const std::array<Named<Value>, kCount>& names, Value value) {
  return std::string(std::ranges::find(names, value, &Named<Value>::second)->first);
}

struct StepOptions {
  Mode mode = Mode::kTrain;
  OptimizerKind optimizer = OptimizerKind::kAdam;
  std::optional<std::string> dtype;  ///< What the floating-point parameters and buffers are cast to.
  std::optional<std::string> autocast;
  int steps = 2;  ///< Optimizer state first exists in the second.
  Boundaries boundaries = Boundaries::kAll;
};

}  // namespace memcast
