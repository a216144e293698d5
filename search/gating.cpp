#include "search/gating.h"

#include <fmt/format.h>

#include <filesystem>

#include "search/unstated.h"
#include "support/activity.h"
#include "support/files.h"
#include "support/text.h"

namespace memcast {
namespace {

using Words = std::vector<std::string>;

class GateRun {
 public:
  explicit GateRun(GateRequest request) : request_(std::move(request)) {
    const auto limits_growth = [](const GateEntry& entry) { return entry.rules.max_growth.has_value(); };
    if (!request_.baseline.empty()) {
      load_baseline();
    } else if (request_.update || std::ranges::any_of(request_.entries, limits_growth)) {
      throw BadInput("there is no baseline to update or to measure growth against", "Name its file with --baseline.");
    }
  }

  GateReport run() {
    GateReport report;
    // A renamed file is still held against a baseline of one job. It never overwrites that job unasked.
    GateEntry& lone = request_.entries.at(0);
    borrows_name_ = !lone.is_name_given && !request_.update && baseline_.size() == 1 && !baseline_.contains(lone.name);
    if (borrows_name_) {
      report.note = fmt::format("{} was held against the baseline's only job.", lone.name);
      lone.name = baseline_.begin()->first;
    }
    for (const GateEntry& entry : request_.entries) report.jobs.push_back(judge(entry));
    if (request_.update) report.note = update_baseline(report);
    report.accept = ways_to_accept(report);
    return report;
  }

 private:
  void load_baseline() {
    std::error_code error;
    const bool is_absent =
        std::filesystem::file_size(request_.baseline, error) == 0 || error == std::errc::no_such_file_or_directory;
    if (is_absent && request_.update) return;
    if (is_absent) {
      throw BadInput(fmt::format("the baseline {} is missing or empty", request_.baseline),
                     "Write it, and commit it: " + request_.command_with({"--update-baseline"}));
    }
    try {
      baseline_ = read_baseline(request_.baseline);
    } catch (const BadInput& unreadable) {
      throw BadInput(unreadable.what(),
                     unreadable.next_step() + " To start afresh, delete it and give --update-baseline.");
    }
  }

  [[nodiscard]] GatedJob judge(const GateEntry& entry) const {
    const Activity activity(entry.name);
    const auto troubled = [&](GateStatus status, const Error& error) {
      GatedJob job{.name = entry.name, .status = status, .trouble = {error.what(), error.next_step()}};
      if (const std::string output = error.output(); !output.empty()) {
        for (const std::string_view line : split(output, '\n')) job.trouble.push_back(fmt::format("| {}", line));
      }
      return job;
    };
    try {
      const bool compares = !request_.baseline.empty() && !request_.update;
      const Passes passes = [&](const Profile& profile) { return is_within_limits(profile, entry.rules); };
      GateRules rules = entry.rules;
      rules.is_allocator_inherited = entry.job.is_allocator_inherited;
      return gate(entry.name, estimate(*entry.open(), entry.job, passes), rules, compares ? &baseline_ : nullptr);
    } catch (const BadInput& error) {
      if (request_.config.empty()) throw;
      return troubled(GateStatus::kError, error);
    } catch (const CannotTell& error) {
      return troubled(GateStatus::kCannotTell, error);
    }
  }

  /// Other runs may update the same file, with other jobs. So it is read again under the lock.
  std::string update_baseline(const GateReport& report) {
    for (const GatedJob& job : report.jobs) {
      if (!job.profile || job.status == GateStatus::kCannotTell) {
        return fmt::format("{} is unchanged, as {} has no figure to trust.", request_.baseline, job.name);
      }
    }
    const FileLock lock(request_.baseline);
    load_baseline();
    if (request_.prune) baseline_.clear();
    for (const GatedJob& job : report.jobs) {
      if (job.profile) baseline_[job.name] = baseline_entry(*job.profile);
    }
    write_file(request_.baseline, render_baseline(baseline_));
    return fmt::format("Wrote {}.", request_.baseline);
  }

  [[nodiscard]] Words ways_to_accept(const GateReport& report) const {
    using enum GateCheck::Kind;
    Words ways;
    Words extra;
    for (const GatedJob& job : report.jobs) {
      if (job.status != GateStatus::kFailed) continue;
      const bool differs = std::ranges::any_of(std::array{kGrowth, kKvTokensFall, kSetupChanged, kNoBaseline},
                                               [&](auto kind) { return job.failed(kind) != nullptr; });
      if (differs && extra.empty()) extra.emplace_back("--update-baseline");
      const GateCheck* budget = job.failed(kBudget);
      if (budget == nullptr) continue;
      const std::string enough = fmt::format("{}MiB", ceil_div(budget->value, kMiB));
      if (request_.config.empty()) {
        extra.insert(extra.end(), {"--max-peak", enough});
      } else {
        ways.push_back(fmt::format(R"(# In {}, give {} "max_peak": "{}")", request_.config, job.name, enough));
      }
    }
    if (!extra.empty() && borrows_name_) extra.insert(extra.begin(), "--name=" + request_.entries.front().name);
    if (!extra.empty()) ways.push_back(request_.command_with(extra));
    return ways;
  }

  GateRequest request_;
  Baseline baseline_;
  bool borrows_name_ = false;
};

}  // namespace

GateReport run_gate(GateRequest request) { return GateRun(std::move(request)).run(); }

}  // namespace memcast
