#include "script/command_source.h"

#include <fmt/format.h>

#include <algorithm>

namespace memcast {
namespace {

/// `${B}` is the shell's.
std::size_t find_placeholder(const std::string& word, const std::string& name, std::size_t from = 0) {
  const std::string wanted = '{' + name + '}';
  std::size_t at = word.find(wanted, from);
  while (at != std::string::npos && at > 0 && word[at - 1] == '$') at = word.find(wanted, at + 1);
  return at;
}

/// Code in a command may have braces too, so this one counts only as an option's whole value.
bool has_number_of_cards(const Script& script) {
  return std::ranges::any_of(script.words,
                             [](const std::string& word) { return word == "{N}" || word.ends_with("={N}"); });
}

}  // namespace

bool has_placeholder(const Script& script, const std::string& name) {
  return std::ranges::any_of(
      script.words, [&](const std::string& word) { return find_placeholder(word, name) != std::string::npos; });
}

Script filled_in(Script script, const Job& job) {
  std::map<std::string, std::string> values = job.script.values;
  for (const auto& [name, size] : job.inputs.dimensions) values[name] = std::to_string(size);
  for (const auto& [name, text] : values) {
    if (!has_placeholder(script, name)) {
      throw BadInput(fmt::format("the command has no {{{}}}", name),
                     fmt::format("Put it where its value goes, as in --batch-size {{{}}}", name));
    }
    // A word that is only an empty value is left out, so that a flag can be tried against its absence.
    if (text.empty()) std::erase(script.words, '{' + name + '}');
    for (std::string& word : script.words) {
      for (std::size_t at = 0; (at = find_placeholder(word, name, at)) != std::string::npos; at += text.size())
        word.replace(at, name.size() + 2, text);
    }
  }
  if (script.words.empty()) throw BadInput("the command is empty", "End with a command: -- python train.py");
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
