#include "report/gate/gate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/text/changes.h"
#include "support/errors.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

using enum GateCheck::Kind;

Bytes figure(const BaselineEntry& entry, Metric metric) {
  if (metric == Metric::kAllocated) return entry.allocated;
  return metric == Metric::kReserved ? entry.reserved : entry.device;
}

Bytes share_of(Bytes whole, double share) {
  // The slack keeps a share that is not exact in binary, such as 29%, from losing a byte.
  return static_cast<Bytes>(std::min((static_cast<double>(whole) * share) + 1e-3, static_cast<double>(kMostBytes)));
}

GateCheck check_fit(const Profile& profile) {
  const Bytes usable = profile.setup.usable_bytes;
  return {kFit, profile.fits(), Metric::kReserved,
          profile.out_of_memory ? usable + profile.out_of_memory->short_by : profile.peak.reserved, usable};
}

GateCheck check_budget(const BaselineEntry& now, const Budget& budget, std::optional<Metric> chosen) {
  const auto* share = std::get_if<double>(&budget);
  const Bytes limit = share != nullptr ? share_of(now.setup.memory(), *share) : std::get<Bytes>(budget);
  // Usable memory is the allocator's alone, so the CUDA context has no part in a share of it.
  const Metric metric = chosen.value_or(share != nullptr && now.setup.usable_given && !now.kv_tokens ? Metric::kReserved
                                                                                                     : Metric::kDevice);
  return {kBudget, figure(now, metric) <= limit, metric, figure(now, metric), limit};
}

GateCheck check_growth(const BaselineEntry& before, const BaselineEntry& now, double growth, Metric metric) {
  const Bytes baseline = figure(before, metric);
  const Bytes limit = baseline + share_of(baseline, growth);
  return {kGrowth, figure(now, metric) <= limit, metric, figure(now, metric), limit, baseline};
}

GateCheck check_tokens(const Profile& profile, std::int64_t least) {
  if (!profile.serving)
    throw BadInput("--min-kv-tokens is for a server, and the job starts none", "Give a command that starts vLLM.");
  return {.kind = kKvTokens,
          .passed = profile.serving->kv_tokens >= least,
          .value = profile.serving->kv_tokens,
          .limit = least};
}

/// A server's bytes are always its share of the card. What it loses is tokens.
GateCheck check_fall(std::int64_t before, std::int64_t now, double share) {
  const std::int64_t least = before - share_of(before, share);
  return {.kind = kKvTokensFall, .passed = now >= least, .value = now, .limit = least, .baseline = before};
}

/// A baseline of a set number of steps says nothing of later ones, so it is held against the same steps.
void stop_after(int steps, BaselineEntry& now, const Profile& profile) {
  now.device -= now.reserved;
  now.allocated = now.reserved = 0;
  for (const PhaseFigures& phase : profile.phases) {
    if (phase.step > steps) break;
    now.allocated = std::max(now.allocated, phase.peak_allocated);
    now.reserved = std::max(now.reserved, phase.peak_reserved);
  }
  now.device += now.reserved;
}

GateCheck check_baseline(GatedJob& job, const Profile& profile, const GateRules& rules, const Baseline& baseline) {
  BaselineEntry now = baseline_entry(profile);
  const auto before = baseline.find(job.name);
  if (before == baseline.end()) return {kNoBaseline};
  if (rules.is_allocator_inherited && !before->second.setup.allocator) now.setup.allocator.reset();
  job.setup_changes = changes_between(before->second.setup, now.setup);
  if (const auto tokens = before->second.kv_tokens; tokens && job.setup_changes.empty())
    return check_fall(*tokens, now.kv_tokens.value_or(0), rules.max_growth.value_or(0));
  job.module_changes = changes_between(before->second.modules, now.modules);
  if (!before->second.categories.empty())
    job.category_changes = changes_between(before->second.categories, now.categories);
  if (!job.setup_changes.empty()) return {kSetupChanged};
  const Setup& was = before->second.setup;
  if (was.steps_given && was.steps < now.setup.steps) stop_after(was.steps, now, profile);
  return check_growth(before->second, now, rules.max_growth.value_or(0), rules.metric.value_or(Metric::kAllocated));
}

}  // namespace

Budget parse_budget(std::string_view text) {
  if (!trim(text).ends_with('%')) return parse_bytes(text);
  if (const double share = parse_percent(text); share <= 1) return share;
  throw BadInput(fmt::format("a budget of {} is more than the card", text), "Give at most 100%.");
}

const GateCheck* GatedJob::failed(GateCheck::Kind kind) const {
  const auto check = std::ranges::find(checks, kind, &GateCheck::kind);
  return check != checks.end() && !check->passed ? &*check : nullptr;
}

bool is_within_limits(const Profile& profile, const GateRules& rules) {
  return profile.fits() &&
         (!rules.max_peak || check_budget(baseline_entry(profile), *rules.max_peak, rules.metric).passed);
}

GatedJob gate(std::string name, Profile profile, const GateRules& rules, const Baseline* baseline) {
  GatedJob job{.name = std::move(name), .checks = {check_fit(profile)}};
  if (profile.serving && rules.max_peak && rules.metric.value_or(Metric::kDevice) != Metric::kDevice) {
    throw BadInput("a server may keep its cache past PyTorch's allocator, so only its device total is a budget",
                   "Leave out --metric, or give --min-kv-tokens.");
  }
  if (rules.max_peak) job.checks.push_back(check_budget(baseline_entry(profile), *rules.max_peak, rules.metric));
  if (rules.min_kv_tokens) job.checks.push_back(check_tokens(profile, *rules.min_kv_tokens));
  if (baseline != nullptr) job.checks.push_back(check_baseline(job, profile, rules, *baseline));
  job.is_too_rough = profile.confidence() == Confidence::kApproximate && !rules.allow_approximate;
  const bool passes = std::ranges::all_of(job.checks, &GateCheck::passed);
  if (job.is_too_rough || (passes && (profile.heavier || profile.grows_without_end() || profile.course.is_cut_off))) {
    job.status = GateStatus::kCannotTell;
  } else if (!passes) {
    job.status = GateStatus::kFailed;
  }
  job.profile = std::move(profile);
  return job;
}

GateStatus GateReport::status() const {
  return jobs.empty() ? GateStatus::kError : std::ranges::max(jobs, {}, &GatedJob::status).status;
}

}  // namespace memcast
