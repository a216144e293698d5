#include "step/model/freezing.h"

#include <algorithm>

#include "support/errors.h"
#include "support/patterns.h"

namespace memcast {

void choose_trained_parameters(std::span<const NamedParameter> named, const StepOptions& options) {
  if (options.train_only.empty() && options.freeze.empty()) return;
  std::vector<std::string> names;
  std::vector<at::Tensor> parameters;
  for (const auto& [name, parameter] : named) {
    if (!parameter.is_floating_point() && !parameter.is_complex()) continue;
    names.push_back(name);
    parameters.push_back(parameter);
  }
  require_selection("--train-only", options.train_only, names);
  require_selection("--freeze", options.freeze, names);

  const auto set_trained = [&](const std::vector<std::string>& patterns, bool is_trained) {
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (is_selected(patterns, names[index])) parameters[index].set_requires_grad(is_trained);
    }
  };
  if (!options.train_only.empty()) set_trained({"*"}, false);
  set_trained(options.train_only, true);
  set_trained(options.freeze, false);
  if (std::ranges::none_of(parameters, [](const at::Tensor& parameter) { return parameter.requires_grad(); })) {
    throw BadInput("--freeze leaves no parameter to train", "Freeze fewer, or use --mode inference.");
  }
}

}  // namespace memcast
