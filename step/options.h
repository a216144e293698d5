#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "support/named.h"

namespace memcast {

enum class Mode : std::uint8_t { kTrain, kInference };
enum class OptimizerKind : std::uint8_t { kAdam, kAdamW, kSgd, kSgdMomentum, kNone };
enum class Boundaries : std::uint8_t { kAll, kWeighted };

/// TorchScript's interpreter alone, or its default executor, which fuses operators after a warm-up.
enum class Runtime : std::uint8_t { kScript, kOptimized };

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

inline constexpr auto kRuntimes =
    std::to_array<Named<Runtime>>({{"script", Runtime::kScript}, {"optimized", Runtime::kOptimized}});

struct StepOptions {
  Mode mode = Mode::kTrain;
  OptimizerKind optimizer = OptimizerKind::kAdam;
  std::optional<std::string> dtype;  ///< What the floating-point parameters and buffers are cast to.
  std::optional<std::string> autocast;
  int steps = 2;  ///< Optimizer state first exists in the second.
  Boundaries boundaries = Boundaries::kAll;
  Runtime runtime = Runtime::kScript;
};

}  // namespace memcast
