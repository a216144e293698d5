#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/defaulted.h"
#include "support/named.h"

namespace memcast {

enum class Mode : std::uint8_t { kTrain, kInference };
enum class OptimizerKind : std::uint8_t { kAdam, kAdamW, kSgd, kSgdMomentum, kNone };
enum class OptimizerForm : std::uint8_t { kForeach, kLoop, kFused, kEightBit };
enum class Loss : std::uint8_t { kMean, kCrossEntropy, kMse };
enum class LossOf : std::uint8_t { kFirst, kAll };
enum class Attention : std::uint8_t { kFlash, kEfficient, kCudnn, kMath };
enum class Boundaries : std::uint8_t { kAll, kWeighted };

/// TorchScript's interpreter alone, its default executor, which fuses operators after a warm-up, or Python itself.
enum class Runtime : std::uint8_t { kScript, kFused, kEager };

inline bool fuses(Runtime runtime) { return runtime == Runtime::kFused; }

inline constexpr auto kModes = std::to_array<Named<Mode>>({{"train", Mode::kTrain}, {"inference", Mode::kInference}});

inline constexpr auto kOptimizers = std::to_array<Named<OptimizerKind>>({
    {"adam", OptimizerKind::kAdam},
    {"adamw", OptimizerKind::kAdamW},
    {"sgd", OptimizerKind::kSgd},
    {"sgd-momentum", OptimizerKind::kSgdMomentum},
    {"none", OptimizerKind::kNone},
});

inline constexpr auto kOptimizerForms = std::to_array<Named<OptimizerForm>>({{"foreach", OptimizerForm::kForeach},
                                                                             {"loop", OptimizerForm::kLoop},
                                                                             {"fused", OptimizerForm::kFused},
                                                                             {"8bit", OptimizerForm::kEightBit}});

inline constexpr auto kLosses =
    std::to_array<Named<Loss>>({{"mean", Loss::kMean}, {"cross-entropy", Loss::kCrossEntropy}, {"mse", Loss::kMse}});

inline constexpr auto kLossOfs = std::to_array<Named<LossOf>>({{"first", LossOf::kFirst}, {"all", LossOf::kAll}});
inline constexpr auto kAttentions = std::to_array<Named<Attention>>({
    {"flash", Attention::kFlash},
    {"efficient", Attention::kEfficient},
    {"cudnn", Attention::kCudnn},
    {"math", Attention::kMath},
});

inline constexpr auto kBoundaries =
    std::to_array<Named<Boundaries>>({{"all", Boundaries::kAll}, {"weighted", Boundaries::kWeighted}});

inline constexpr auto kRuntimes = std::to_array<Named<Runtime>>(
    {{"script", Runtime::kScript}, {"fused", Runtime::kFused}, {"eager", Runtime::kEager}});

/// The fewest that are run unless the user gives a number. Optimizer state first exists in the second.
inline constexpr int kUsualSteps = 2;

/// Each has a row in option_table.cpp. Where a `Defaulted` one is not stated, a verdict must also hold for the heavier
/// usual choice.
struct StepOptions {
  Mode mode = Mode::kTrain;
  OptimizerKind optimizer = OptimizerKind::kAdam;
  std::optional<std::string> dtype;  ///< What the floating-point parameters and buffers are cast to.
  std::optional<std::string> autocast;
  Defaulted<int> steps =
      Defaulted<int>::unstated(kUsualSteps);  ///< Unless stated, more follow until the figures settle.
  Boundaries boundaries = Boundaries::kAll;
  Defaulted<Runtime> runtime = Defaulted<Runtime>::unstated(Runtime::kScript);
  int accumulate = 1;                  ///< The micro-batches in a step. Each is as large as the inputs.
  bool channels_last = false;          ///< For weights and floating-point inputs of four or five dimensions.
  std::optional<Attention> attention;  ///< The only kernel that attention may use.

  // Only training looks at the rest, apart from `keep_output`.
  OptimizerForm optimizer_form = OptimizerForm::kForeach;
  Defaulted<Loss> loss = Defaulted<Loss>::unstated(Loss::kMean);
  bool optimizer_in_backward = false;  ///< Each parameter is updated as soon as it has its gradient.
  bool clip_gradients = false;
  bool keep_gradients = false;          ///< `zero_grad(set_to_none=False)`.
  std::vector<std::string> checkpoint;  ///< Patterns of module paths.
  std::vector<std::string> freeze;      ///< Patterns of module paths or parameter names.
  std::vector<std::string> train_only;  ///< Likewise. It comes before `freeze`.
  Defaulted<LossOf> loss_of = Defaulted<LossOf>::unstated(LossOf::kFirst);

  /// The output and the loss live until the next ones replace them, in inference too.
  Defaulted<bool> keep_output = Defaulted<bool>::unstated(false);

  /// The user has said that the file is what runs, and not the Python that it was made from.
  [[nodiscard]] bool runs_file_itself() const { return runtime.is_stated() && runtime != Runtime::kEager; }

  bool operator==(const StepOptions&) const = default;
};

/// `adamw-fused`. The default form has no suffix.
inline std::string name_of(OptimizerKind kind, OptimizerForm form) {
  const bool is_plain = kind == OptimizerKind::kNone || form == OptimizerForm::kForeach;
  return name_in(kOptimizers, kind) + (is_plain ? "" : "-" + name_in(kOptimizerForms, form));
}

}  // namespace memcast
