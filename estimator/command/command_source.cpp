#include "estimator/command/command_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace memcast {
namespace {

constexpr std::size_t kRunsKept = 4;
constexpr std::size_t kLikeFailuresTried = 4;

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
  return script;
}

Source::Freedom CommandSource::can_vary() const { return {.sizes = has_placeholder(script_, "B")}; }

std::vector<Assumption> CommandSource::record(const Job& job, const Take& take) const {
  const Script script = filled_in(script_, job);
  const Bytes limit = job.script.enforces_limit ? job.memory() - job.headroom_bytes() : 0;
  const std::string key = fmt::format("{} {} {} {}", job.card.key, limit, job.allocator, shell_line(script.words));
  auto known = std::ranges::find(latest_, key, &decltype(latest_)::value_type::first);
  if (known == latest_.end()) {
    if (latest_.size() == kRunsKept) latest_.erase(latest_.begin() + 1);  // The first is the job as it was given.
    known = latest_.emplace(latest_.end(), key, run(script, job));
  }
  std::ranges::for_each(known->second, take);
  return {};
}

// A search would otherwise start a broken script at dozens of sizes.
CommandSource::Recordings CommandSource::run(const Script& script, const Job& job) const {
  const auto is_like_first = [&](const BadInput& failure) {
    return std::string_view(failure.what()) == failures_.front().what();
  };
  if (!has_worked_ && failures_.size() >= kLikeFailuresTried && std::ranges::all_of(failures_, is_like_first))
    throw BadInput(failures_.front());
  Recordings recordings;
  try {
    for (const Log& log : run_script(script, job, Gpu::kNull))
      recordings.push_back(std::make_shared<Recording>(recording_of(log, script, job)));
  } catch (const BadInput& failure) {
    failures_.push_back(failure);
    throw;
  }
  has_worked_ = true;
  return recordings;
}

}  // namespace memcast
