#include "analysis/findings/unused.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace memcast::findings {
namespace {

/// The calls whose requests made the allocator take more, while it had that much free in pieces.
Stack stack_that_found_no_block(const Recording& run, const Replay& replay) {
  std::map<Stack, Bytes> taken;
  Replay::Counters before;
  for (std::size_t index = 0; index < replay.after_event.size(); ++index) {
    const Trace::Event& event = run.trace.events[index];
    const Replay::Counters& after = replay.after_event[index];
    if (event.action == Trace::Action::kAllocate && after.reserved > before.reserved) {
      taken[run.maker_of(event.storage).stack] +=
          std::min(after.reserved - before.reserved, before.reserved - before.allocated);
    }
    before = after;
  }
  taken.erase(Stack());
  return taken.empty() ? Stack()
                       : std::ranges::max_element(taken, {}, [](const auto& each) { return each.second; })->first;
}

std::string fix_for(std::optional<Bytes> expandable, Bytes need, Bytes unused, const Profile& profile) {
  constexpr std::string_view kOtherwise =
      "Each stream and each CUDA graph has a cache of its own: use fewer, or call torch.cuda.empty_cache() between "
      "them.";
  if (!expandable) return fmt::format("Expandable segments are on already. {}", kOtherwise);
  const Bytes won = std::clamp<Bytes>(need - *expandable, 0, unused);
  const bool comes_to_fit =
      !profile.fits() && profile.kind != Kind::kSnapshot && *expandable <= profile.setup.usable_bytes;
  if (won < unused / 4 && !comes_to_fit)
    return fmt::format("Expandable segments would win back only {}. {}", format_bytes(won), kOtherwise);
  return fmt::format("Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True. That wins back {}{}.", format_bytes(won),
                     comes_to_fit ? ", and the job then fits" : "");
}

}  // namespace

// A snapshot ends at a request that may be small, where the job would have gone on to need far more.
bool is_only_fragmented(const Profile& profile) {
  const Bytes usable = profile.setup.usable_bytes;
  return !profile.fits() && profile.allocated_need() <= (profile.kind == Kind::kSnapshot ? usable / 10 * 9 : usable);
}

std::optional<Finding> unused_memory(const Recording& run, const Replay& replay, const Profile& profile,
                                     const ExpandableNeed& expandable_need) {
  constexpr Bytes kLeastWithRoom = 512 * kMiB;
  const Bytes need = profile.reserved_need();
  const Bytes unused = need - profile.allocated_need();
  const bool is_telling = profile.fits() ? unused >= kLeastWithRoom && unused >= need / 3
                                         : unused >= need / 10 || is_only_fragmented(profile);
  if (!is_telling || unused <= 0) return std::nullopt;
  const Stack stack = stack_that_found_no_block(run, replay);
  return Finding{
      .cause = Cause::kUnused,
      .bytes = unused,
      .text = fmt::format("Reserved and unused: the allocator's free blocks are too small for the requests that "
                          "follow, so it takes more. That is fragmentation.{}",
                          profile.fits() ? " On a full card it would first give back what it can." : ""),
      .fix = fix_for(expandable_need(), need, unused, profile),
      .source = run.stacks.line_of(stack),
      .library_source = run.stacks.library_line_of(stack)};
}

}  // namespace memcast::findings
