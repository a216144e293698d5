// The forms that a step option can take, each for a member of StepOptions.
#pragma once

#include "job/option_table.h"

namespace memcast::syntax {

using Syntax = StepOption::Syntax;

template <class Member>
auto resetter(Member StepOptions::* member) {
  return [member](StepOptions& step) { step.*member = StepOptions().*member; };
}

template <class Member>
Syntax flag(Member StepOptions::* member) {
  return {.form = StepOption::Form::kFlag,
          .set = [member](StepOptions& step, const std::string& text) { step.*member = text == "true"; },
          .get = [member](const StepOptions& step) { return static_cast<bool>(step.*member); },
          .reset = resetter(member)};
}

/// The text has been checked to be a number.
template <class Member>
Syntax count(Member StepOptions::* member) {
  return {.form = StepOption::Form::kCount,
          .set = [member](StepOptions& step, const std::string& text) { step.*member = std::stoi(text); },
          .get = [member](const StepOptions& step) { return static_cast<int>(step.*member); },
          .reset = resetter(member)};
}

/// The text has been checked to be one of the names.
template <class Member, class Value, std::size_t kCount>
Syntax choice(Member StepOptions::* member, const std::array<Named<Value>, kCount>& names) {
  Syntax made{.form = StepOption::Form::kChoice, .reset = resetter(member)};
  for (const auto& [name, value] : names) made.choices.emplace_back(name);
  made.set = [member, &names](StepOptions& step, const std::string& text) {
    step.*member = std::ranges::find(names, text, &Named<Value>::first)->second;
  };
  made.get = [member, &names](const StepOptions& step) -> OptionValue {
    const Member& value = step.*member;
    if constexpr (std::is_convertible_v<Member, Value>) {
      return name_in(names, value);
    } else {
      return value ? std::optional(name_in(names, *value)) : std::nullopt;
    }
  };
  return made;
}

Syntax dtype(std::optional<std::string> StepOptions::* member, const char* option, std::vector<std::string> allowed);
Syntax patterns(std::vector<std::string> StepOptions::* member);

/// Its kind and its form, as `adamw-fused`.
Syntax optimizer();

}  // namespace memcast::syntax
