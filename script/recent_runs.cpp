#include "script/recent_runs.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace memcast {
namespace {

constexpr std::size_t kRunsKept = 4;
constexpr std::size_t kLikeFailuresTried = 4;

}  // namespace

void RecentRuns::take(const Script& script, const Job& job, const Source::Take& take, const Read& read) {
  const Bytes limit = job.script.enforces_limit ? job.memory() - job.headroom_bytes() : 0;
  const std::string key = fmt::format("{} {} {} {}", job.card.key, limit, job.allocator, shell_line(script.words));
  auto known = std::ranges::find(latest_, key, &decltype(latest_)::value_type::first);
  if (known == latest_.end()) {
    if (latest_.size() == kRunsKept) latest_.erase(latest_.begin() + 1);  // The first is the job as it was given.
    known = latest_.emplace(latest_.end(), key, run(script, job, read));
  }
  std::ranges::for_each(known->second, take);
}

// A search would otherwise start a broken script at dozens of sizes.
RecentRuns::Recordings RecentRuns::run(const Script& script, const Job& job, const Read& read) {
  if (std::exchange(values_, job.script.values) != job.script.values) {
    failures_.clear();
    has_worked_ = false;
  }
  const auto is_like_first = [&](const BadInput& failure) {
    return std::string_view(failure.what()) == failures_.front().what();
  };
  if (!has_worked_ && failures_.size() >= kLikeFailuresTried && std::ranges::all_of(failures_, is_like_first))
    throw BadInput(failures_.front());
  Recordings recordings;
  try {
    for (const CardLog& log : run_script(script, job, Gpu::kNull, warm_))
      recordings.push_back(std::make_shared<Recording>(read(log)));
  } catch (const BadInput& failure) {
    failures_.push_back(failure);
    throw;
  }
  has_worked_ = true;
  return recordings;
}

}  // namespace memcast
