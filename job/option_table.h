// The one description of each step option. The command line, the gate's configuration, the JSON, the reports and the
// Python package all follow from it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "job/setup.h"

namespace memcast {

/// The most steps or micro-batches that can be asked for. Each costs time and host memory.
inline constexpr int kMostSteps = 1000;

struct StepOption {
  enum class Form : std::uint8_t { kFlag, kCount, kChoice, kDtype, kText, kPatterns };

  /// How it is typed, and where StepOptions keeps it.
  struct Syntax {
    Form form = Form::kFlag;
    std::vector<std::string> choices;
    std::function<void(StepOptions&, const std::string&)> set;  ///< A flag takes `true` or `false`. Throws BadInput.
    std::function<OptionValue(const StepOptions&)> get;
    std::function<void(StepOptions&)> reset;
  };

  /// In a set-up's JSON, which has them in this order.
  enum class Stored : std::uint8_t { kRequired, kBeforeCard, kAfterInputs, kUnlessDefault };

  /// How reports put it.
  struct Words {
    std::string_view phrase;  ///< Unless it has its default. `{}` stands for its value.
    std::string_view heading = "With";
    std::string_view when_absent = "not given";
  };

  /// Where the C++ interface has a field for it. Any other is in `Setup::further`.
  using Field = std::variant<std::monostate, bool Setup::*, int Setup::*, std::string Setup::*,
                             std::optional<std::string> Setup::*, std::vector<std::string> Setup::*>;

  std::string_view key;  ///< With `_`, as in JSON and Python.
  Syntax syntax;
  std::string_view help;
  bool is_for_training = false;
  Words words;
  Field field;
  Stored stored = Stored::kUnlessDefault;

  [[nodiscard]] std::string spelled_with(char separator) const;
  [[nodiscard]] std::string flag() const { return "--" + spelled_with('-'); }
  [[nodiscard]] OptionValue default_value() const { return syntax.get({}); }
  [[nodiscard]] OptionValue value_in(const Setup& setup) const;
  void store(const OptionValue& value, Setup& setup) const;
};

std::span<const StepOption> step_options();

/// A flag is `on` or `off`, and an absent value is empty.
std::string text_of(const OptionValue& value, std::string_view between_items);

/// In inference, those of training are back at their defaults.
StepOptions options_in_force(StepOptions given);

}  // namespace memcast
