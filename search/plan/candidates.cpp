#include "search/plan/candidates.h"

#include <fmt/format.h>

#include "support/errors.h"
#include "support/text.h"

namespace memcast {

TriedName parse_tried_name(std::string_view text) {
  const std::size_t sign = text.find('=');
  TriedName choice{std::string(trim(text.substr(0, sign)))};
  if (sign == std::string_view::npos || choice.name.empty())
    throw BadInput(fmt::format("--try does not take '{}'", text), "Write it as --try TP=1,2,4.");
  for (const std::string_view value : split(text.substr(sign + 1), ',')) {
    if (std::ranges::count(choice.texts, trim(value)) == 0) choice.texts.emplace_back(trim(value));
  }
  if (choice.texts == std::vector<std::string>{""} || choice.texts.empty())
    throw BadInput(fmt::format("--try has no value for {}", choice.name), "Write it as --try TP=1,2,4.");
  return choice;
}

Candidates combinations_of(const std::vector<TriedName>& choices, const Job& job, bool searches_batch) {
  constexpr std::size_t kMostCombinations = 1000;
  std::vector<Candidate> all{{.job = job, .searches_batch = searches_batch}};
  for (const auto& [name, texts] : choices) {
    if (all.front().job.script.values.contains(name) || job.inputs.dimensions.contains(name))
      throw BadInput(fmt::format("{} is given twice", name), "Give all of its values in one --try.");
    if (all.size() * texts.size() > kMostCombinations)
      throw BadInput(fmt::format("there are more than {} combinations", kMostCombinations), "Try fewer values.");
    for (const Candidate& before : std::exchange(all, {})) {
      for (const std::string& text : texts) {
        Candidate& candidate = all.emplace_back(before);
        candidate.values.emplace_back(name, text);
        candidate.job.script.values[name] = text;
      }
    }
  }
  return {std::move(all)};
}

}  // namespace memcast
