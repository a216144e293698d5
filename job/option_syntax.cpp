#include "job/option_syntax.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "job/dtype_names.h"
#include "support/errors.h"
#include "support/text.h"

namespace memcast::syntax {
namespace {

void set_optimizer(StepOptions& step, const std::string& text) {
  std::vector<std::string> names;
  for (const auto& [kind_name, kind] : kOptimizers) {
    for (const auto& [form_name, form] : kOptimizerForms) {
      if (form == OptimizerForm::kEightBit && kind != OptimizerKind::kAdam && kind != OptimizerKind::kAdamW) continue;
      names.push_back(name_of(kind, form));
      const std::string wanted = lowercase(trim(text));
      if (wanted != names.back() && wanted != fmt::format("{}-{}", kind_name, form_name)) continue;
      step.optimizer = kind;
      step.optimizer_form = form;
      return;
    }
  }
  throw BadInput(
      fmt::format("--optimizer does not take {}", text),
      suggest(text, names) + "Use adam, adamw, sgd, sgd-momentum or none, with -fused or -loop if you wish.");
}

}  // namespace

Syntax dtype(std::optional<std::string> StepOptions::* member, const char* option, std::vector<std::string> allowed) {
  const auto set = [member, option, allowed](StepOptions& step, const std::string& name) {
    step.*member = usual_dtype_name(name);
    if (std::ranges::find(allowed, step.*member) != allowed.end()) return;
    throw BadInput(fmt::format("{} does not take {}", option, name),
                   fmt::format("Use one of {}.", fmt::join(allowed, ", ")));
  };
  const auto get = [member](const StepOptions& step) {
    const std::optional<std::string>& name = step.*member;
    return name ? std::optional<std::string>(usual_dtype_name(*name)) : std::nullopt;
  };
  return {StepOption::Form::kDtype, std::move(allowed), set, get, resetter(member)};
}

Syntax patterns(std::vector<std::string> StepOptions::* member) {
  const auto add = [member](StepOptions& step, const std::string& text) {
    for (const std::string_view pattern : split(text, ',')) (step.*member).emplace_back(trim(pattern));
  };
  return {.form = StepOption::Form::kPatterns,
          .set = add,
          .get = [member](const StepOptions& step) { return step.*member; },
          .reset = resetter(member)};
}

Syntax optimizer() {
  return {.form = StepOption::Form::kText,
          .set = set_optimizer,
          .get = [](const StepOptions& step) { return name_of(step.optimizer, step.optimizer_form); },
          .reset = resetter(&StepOptions::optimizer_form)};
}

}  // namespace memcast::syntax
