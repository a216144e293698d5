// Prints python/memcast/_step_options.py. `make format` runs it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "job/option_table.h"

namespace memcast {
namespace {

/// What Python takes beside the command line's names.
const char* own_type(const StepOption& option) {
  if (option.key == "optimizer") return " | torch.optim.Optimizer | Callable[..., torch.optim.Optimizer]";
  return option.key == "loss" ? " | Callable[..., torch.Tensor]" : "";
}

std::string python_type(const StepOption& option) {
  using enum StepOption::Form;
  const bool may_be_absent = std::holds_alternative<std::optional<std::string>>(option.default_value());
  switch (option.syntax.form) {
    case kFlag:
      return "bool";
    case kCount:
      return "int";
    case kChoice:
      return fmt::format(R"(Literal["{}"]{})", fmt::join(option.syntax.choices, R"(", ")"),
                         may_be_absent ? " | None" : "");
    case kDtype:
      return "torch.dtype | str | None";
    case kPatterns:
      return "str | list[str] | None";
    default:
      return "str";
  }
}

constexpr const char* kHead = R"("""`make format` writes this file from job/option_table.cpp."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    import torch


class StepOptions(TypedDict, total=False):
)";

}  // namespace
}  // namespace memcast

int main() {  // NOLINT(bugprone-exception-escape): only a closed output throws.
  fmt::print("{}", memcast::kHead);
  for (const memcast::StepOption& option : memcast::step_options()) {
    fmt::print("    {}: {}{}\n", option.key, memcast::python_type(option), memcast::own_type(option));
  }
}
