#include "script/command_source.h"

#include <fmt/format.h>

#include <algorithm>

namespace memcast {
namespace {

/// `${B}` is the shell's.
std::size_t find_placeholder(const std::string& word, const std::string& name) {
  const std::string wanted = '{' + name + '}';
  std::size_t at = word.find(wanted);
  while (at != std::string::npos && at > 0 && word[at - 1] == '$') at = word.find(wanted, at + 1);
  return at;
}

bool has_placeholder(const Script& script, const std::string& name) {
  return std::ranges::any_of(
      script.words, [&](const std::string& word) { return find_placeholder(word, name) != std::string::npos; });
}

/// Code in a command may have braces too, so this one counts only as an option's whole value.
bool has_number_of_cards(const Script& script) {
  return std::ranges::any_of(script.words,
                             [](const std::string& word) { return word == "{N}" || word.ends_with("={N}"); });
}

}  // namespace

Script filled_in(Script script, const Job& job) {
  for (const auto& [name, size] : job.inputs.dimensions) {
    if (!has_placeholder(script, name)) {
      throw BadInput(fmt::format("the command has no {{{}}}", name),
                     fmt::format("Put it where the size goes: --batch-size {{{}}}", name));
    }
    for (std::string& word : script.words) {
      for (std::size_t at = 0; (at = find_placeholder(word, name)) != std::string::npos;)
        word.replace(at, name.size() + 2, std::to_string(size));
    }
  }
  if (has_placeholder(script, "B"))
    throw UnknownDimension({"the command has {B}, which has no value", "Give it one: --dimension B=SIZE"}, "B");
  if (has_number_of_cards(script))
    throw UnknownDimension({"the command has {N}, which has no value", "Give it one: --dimension N=CARDS"}, "N");
  return script;
}

Source::Freedom CommandSource::can_vary() const {
  return {.sizes = has_placeholder(script_, "B") || has_number_of_cards(script_)};
}

std::vector<Assumption> CommandSource::record(const Job& job, const Take& take) const {
  const Script script = filled_in(script_, job);
  runs_.take(script, job, take, [&](const CardLog& log) { return recording_of(log, script, job); });
  return {};
}

}  // namespace memcast
